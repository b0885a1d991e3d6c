"""Works out the push of a task's own branch, and its pull request."""

from pathlib import Path

from vivad.delivery.changesets import Changeset
from vivad.delivery.clearance import require_clearance
from vivad.delivery.gh import GitHub
from vivad.delivery.hosting import home_of, hosted_at
from vivad.delivery.messages import Messages
from vivad.delivery.pulls import check_state, describe, refuse_merged
from vivad.delivery.pushing import ask_hook, push_remote, remote_tip, unpublished
from vivad.delivery.queries import forget_push, last_pushed, tried
from vivad.delivery.records import PullRequest, Push, Shipment
from vivad.delivery.sealing import Style, notes_on, seal
from vivad.delivery.signing import original_of, owners_commit, signs
from vivad.delivery.targets import newest_tip
from vivad.git.bases import fetch_branch, main_remote
from vivad.git.config import read_config
from vivad.git.git import git
from vivad.git.own_objects import copy_to_repository, own_objects
from vivad.model.errors import VivaError
from vivad.model.redaction import redact
from vivad.model.report import last_checked
from vivad.protocol.github import Delivered, Delivery
from vivad.store.store import Store
from vivad.worktrees.results import look_at


async def plan_sending(store: Store, environ: dict[str, str], changeset: Changeset, asked: Delivery) -> Shipment:
    repository, task = changeset.repository, changeset.task
    config = await read_config(repository)
    remote = push_remote(config, repository)
    fork = None if asked.no_pr else await hosted_at(config.get(f"remote.{remote}.url") or "")
    github = GitHub(await home_of(repository) or fork, environ) if fork else None
    if asked.follow and not (github or asked.no_pr):
        raise VivaError("INVALID", f"{remote} is not on GitHub, so there is nothing to follow", "Leave --follow out.")
    if github:
        try:
            await github.require_login()
        except VivaError as error:
            raise VivaError(error.code, error.message, f"{error.hint} Or only push, with --no-pr.") from None
    if upstream := main_remote(config):  # A push must not bring back a commit that was taken off the base there.
        await fetch_branch(repository, upstream, changeset.into)
        await look_at(store, task.id)
        await require_clearance(store, changeset, merging=False)
    branch = await _branch(store, changeset, remote, asked.branch)
    with own_objects(repository):
        commit = await _commit(store, changeset, branch, Style(asked.squash, asked.message, not asked.no_verify))
        others = await unpublished(repository, commit) - (1 if asked.squash else changeset.commits_total)
    await copy_to_repository(repository, commit)
    push, pull, notes = Push(remote, branch, commit), None, notes_on(store, changeset)
    notes += [check_state(store, changeset)] if last_checked(changeset.writers).options.check else []
    if fork and github:
        head, title = f"{fork.owner}:{branch}", redact(task.title, store.secrets)
        if task.github and task.github.pr:
            await refuse_merged(github, head, commit)
        text = describe(store, changeset, github.hosted.name)
        pull = PullRequest(github.hosted, head, title, text, changeset.into, asked.draft, bool(asked.into))
    if not asked.no_verify and (skipped := await ask_hook(repository, push, [changeset])):
        notes.append(skipped)
    last = changeset.writers[-1]
    if asked.follow and (last.spec.round.number if last.spec.round else 0) >= (last.options.fix or 0):
        why = "has had all the rounds of its --fix" if last.options.fix else "was run without --fix"
        notes.append(f"The task {why}, so you will only be told of failed CI and comments.")
    if others > 0:
        notes.append(f"It also carries earlier commits that {remote} did not have: {others}.")
    if not (pull or asked.no_pr):
        notes.append(f"{remote} is not on GitHub, so there is no pull request.")
    result = Delivered(str(repository), branch, commit, await signs(repository), notes, pushed_to=remote)
    part = changeset.part(result)
    part.follow = asked if asked.follow else None
    return Shipment(id="", repository=str(repository), parts=[part], push=push, pull=pull)


async def _commit(store: Store, changeset: Changeset, branch: str, style: Style) -> str:
    repository, messages = changeset.repository, Messages(store, changeset, style.message, style.verify)
    if not style.squash:
        return await seal(store, changeset, messages, branch)
    start = await git(repository, "merge-base", changeset.commit, await newest_tip(repository, changeset.into))
    original = await original_of(repository, changeset.commit)
    # With the candidate's own date, a second delivery of the same work pushes nothing new.
    dated = original.author | {"GIT_COMMITTER_DATE": original.author["GIT_AUTHOR_DATE"]}
    return await owners_commit(repository, original.tree, [start.text], await messages.of_squash(), dated)


async def _branch(store: Store, changeset: Changeset, remote: str, asked: str | None) -> str:
    """Its name on the remote. One that the owner gave is kept for later deliveries."""
    link, worktree = changeset.task.github, changeset.worktree
    earlier = link.branch if link and link.branch and not link.branch.startswith("viva/") else None
    if asked is None or asked == worktree.branch:
        return earlier if earlier and not asked and not worktree.variant else worktree.branch
    repository = changeset.repository
    if asked.startswith(("-", "viva/", "refs/")) or not await _is_branch_name(repository, asked):
        raise VivaError("INVALID", f"{asked[:100]!r} cannot name the branch", "Give --as a name such as feat/tea.")
    if asked != earlier:
        tip = await remote_tip(repository, remote, asked)
        taken = tip and tip not in tried(store, repository, asked)
        if taken or asked == changeset.into:
            hint = "Give --as a new name. To put the work on that branch, use `vivactl land --push`."
            raise VivaError("CONFLICT", f"{remote} already has a branch {asked}", hint)
        if tip is None and last_pushed(store, repository, asked):  # for another task, and deleted since
            await store.persist(lambda: forget_push(store, repository, asked))
    return asked


async def _is_branch_name(repository: Path, name: str) -> bool:
    return "\0" not in name and not (await git(repository, "check-ref-format", f"refs/heads/{name}", ok=None)).code
