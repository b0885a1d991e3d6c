"""A task's pull request: the agents' summaries beside Viva's own evidence."""

from msgspec import Struct

from vivad.delivery.changesets import Changeset
from vivad.delivery.gh import GitHub
from vivad.delivery.records import PullRequest
from vivad.model.check import Check, as_written
from vivad.model.errors import VivaError
from vivad.model.language import english
from vivad.model.markdown import fenced_excerpt
from vivad.model.redaction import redact
from vivad.model.report import last_checked
from vivad.model.team import Member
from vivad.runs.queries import newest_of_task
from vivad.store.checks import shown_check
from vivad.store.store import Store
from vivad.worktrees.results import result_of
from vivad.worktrees.review_lines import review_lines

# What the owner writes outside these marks is kept when the pull request is updated.
_START, _END = "<!-- viva -->", "<!-- /viva -->"
RUNS_SHOWN = 5
BLOCK_LENGTH = 4000  # all blocks together stay under GitHub's 65,536 characters


class Pull(Struct):
    number: int
    html_url: str
    body: str | None = None


class _Head(Struct):
    sha: str


class _Closed(Struct):
    number: int
    head: _Head
    merged_at: str | None = None


async def refuse_merged(github: GitHub, head: str, commit: str) -> None:
    """The owner's repository learns of a merge on GitHub only when it fetches."""
    for pull in await github.request("GET", "pulls", list[_Closed], head=head, state="closed"):
        if pull.merged_at and pull.head.sha == commit:
            message = f"{github.hosted.name}#{pull.number} is already merged, and the task has nothing new"
            raise VivaError("CONFLICT", message, "Run `git pull`, and close the task.")


async def publish(github: GitHub, wanted: PullRequest) -> tuple[Pull, bool]:
    """The open pull request for that head, and whether it is new."""
    head, section = wanted.head, f"{_START}\n{wanted.text}\n{_END}"
    for pull in await github.request("GET", "pulls", list[Pull], head=head, state="open"):
        before, _, rest = (pull.body or "").partition(_START)
        body = f"{before.rstrip()}\n\n{section}{rest.rpartition(_END)[2]}".lstrip()
        moved = {"base": wanted.base} if wanted.moves_base else {}
        return await github.request("PATCH", f"pulls/{pull.number}", Pull, body=body, **moved), False
    new = {"base": wanted.base, "title": wanted.title, "draft": wanted.draft}
    return await github.request("POST", "pulls", Pull, head=head, body=section, **new), True


def describe(store: Store, changeset: Changeset, hosted_as: str, pushed: str) -> str:
    """It names the commit, since the text stays as it is when `--follow` pushes later ones."""
    task, after, checked = changeset.task, changeset.worktree.after, last_checked(changeset.writers)

    def block(text: str) -> str:
        return fenced_excerpt(redact(text, store.secrets).replace(_END, ""), BLOCK_LENGTH)

    link, stat = task.github, changeset.stat
    parts = [f"Closes {'' if link.repo == hosted_as else link.repo}#{link.issue}"] if link and link.issue else []
    parts += [] if parts else ["## Task", block(task.intent)]
    parts.append("## What the agents said")
    runs = newest_of_task(store, task.id, 100)
    for run in reversed([run for run in runs if run.work_location.branch == changeset.worktree.branch][:RUNS_SHOWN]):
        member = store[Member].get(run.member_id).name
        parts.append(f"**{member}** ({run.role}, {run.engine.model or run.tool}): {run.verdict}")
        parts += [block(run.summary)] if run.summary else []
    if reviews := review_lines(store, task.id, changeset.worktree.variant):
        parts += ["Reviews:", block("\n".join(reviews))]
    if task.unfinished:
        parts += ["Left unfinished:", block("\n".join(task.unfinished))]
    parts += [
        "## What Viva measured",
        f"As of {pushed}.",
        f"Commits: {changeset.commits_total}. "
        f"Files changed: {stat.files_changed} (+{stat.insertions} -{stat.deletions}).",
        *([block("\n".join(commit.subject for commit in reversed(changeset.commits)))] if changeset.commits else []),
        *([f"Not counted here is the work that it builds on: {', '.join(after)}."] if after else []),
        check_state(store, changeset),
        *([block(as_written(checked.options.check))] if checked.options.check else []),
    ]
    return "\n\n".join(parts)


def check_state(store: Store, changeset: Changeset) -> str:
    recheck = store[Check].find_id(result_of(store, changeset.task.id, changeset.worktree.variant).recheck_id)
    if recheck and recheck.result and recheck.commit == changeset.commit:
        return english(f"The check {'passed' if recheck.result == 'passed' else 'FAILED'} when it was run again.")
    checked = last_checked(changeset.writers)
    if (check := shown_check(store[Check], checked)) is None or check.passed is None:
        return english("No check ran.")
    verdict = english("passed") if check.passed else english("FAILED")
    seen = any(each.head == changeset.commit and not each.uncommitted_total for each in checked.evidence)
    return (
        english(f"The check {verdict}.")
        if seen
        else english(f"The check {verdict}, on files that may differ from these commits.")
    )
