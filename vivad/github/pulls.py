"""A task's pull request: the agents' summaries beside Viva's own evidence."""

from msgspec import Struct

from vivad.github.gh import GitHub
from vivad.github.markdown import fenced
from vivad.github.parcels import Parcel
from vivad.model.execution import Execution
from vivad.model.redaction import redact
from vivad.model.team import Member
from vivad.model.work import Task
from vivad.viva import Viva

# What the owner writes outside these marks is kept when the pull request is updated.
_START, _END = "<!-- viva -->", "<!-- /viva -->"
RUNS_SHOWN = 5
BLOCK_LENGTH = 4000  # all blocks together stay under GitHub's 65,536 characters


class Pull(Struct):
    number: int
    html_url: str
    body: str | None = None


async def publish(github: GitHub, head: str, into: str, title: str, text: str, draft: bool) -> tuple[Pull, bool]:
    """The open pull request for `head`, and whether it is new."""
    section = f"{_START}\n{text}\n{_END}"
    for pull in await github.request("GET", "pulls", list[Pull], head=head, state="open"):
        before, _, rest = (pull.body or "").partition(_START)
        body = f"{before.rstrip()}\n\n{section}{rest.rpartition(_END)[2]}".lstrip()
        return await github.request("PATCH", f"pulls/{pull.number}", Pull, body=body), False
    return await github.request(
        "POST", "pulls", Pull, head=head, base=into, title=title, body=section, draft=draft
    ), True


def describe(viva: Viva, task: Task, parcel: Parcel, writer: Execution, hosted_as: str) -> str:
    """`writer` is the last run that wrote the branch."""

    def block(text: str) -> str:
        return fenced(redact(text, viva.secrets).replace(_END, ""), BLOCK_LENGTH)

    link, stat = task.github, parcel.stat
    parts = [f"Closes {'' if link.repo == hosted_as else link.repo}#{link.issue}"] if link and link.issue else []
    parts += [] if parts else ["## Task", block(task.intent)]
    parts.append("## What the agents said")
    runs = viva.store[Execution].newest(100, {"task_id = ?": task.id})
    for run in reversed([run for run in runs if run.work_location.branch == parcel.branch][:RUNS_SHOWN]):
        member = viva.store[Member].get(run.member_id).name
        parts.append(f"**{member}** ({run.role}, {run.engine.model or run.tool}): {run.verdict}")
        parts += [block(run.summary)] if run.summary else []
    if task.unfinished:
        parts += ["Left unfinished:", block("\n".join(task.unfinished))]
    parts += [
        "## What Viva measured",
        f"Commits: {parcel.commits_total}. Files changed: {stat.files_changed} (+{stat.insertions} -{stat.deletions}).",
        block("\n".join(commit.subject for commit in reversed(parcel.commits))),
        *([f"Not counted here is the work that it builds on: {', '.join(parcel.after)}."] if parcel.after else []),
        check_state(writer, parcel),
        *([block(writer.check.command)] if writer.check else []),
    ]
    return "\n\n".join(parts)


def check_state(writer: Execution, parcel: Parcel) -> str:
    if writer.check is None or writer.check.passed is None:
        return "No check ran."
    verdict = "passed" if writer.check.passed else "FAILED"
    seen = any(each["head"] == parcel.commits[0].id and not each["uncommitted_total"] for each in writer.evidence)
    return f"The check {verdict}." if seen else f"The check {verdict}, on a worktree that differed from these commits."
