"""Works out the push of a task's own branch, and its pull request."""

from typing import Protocol

from vivad.delivery.changesets import Changeset
from vivad.delivery.clearance import require_clearance
from vivad.delivery.copies import refuse_copy
from vivad.delivery.gh import GitHub
from vivad.delivery.hosting import home_of, hosted_at
from vivad.delivery.messages import Messages
from vivad.delivery.pulls import check_state, describe, refuse_merged
from vivad.delivery.pushing import ask_hook, push_remote, remote_tip, unpublished
from vivad.delivery.queries import forget_push, last_pushed, tried
from vivad.delivery.records import PullRequest, Push, Shipment
from vivad.delivery.sealing import Style, notes_on, seal
from vivad.delivery.signing import original_of, owners_commit, signs
from vivad.delivery.taking import require_open
from vivad.delivery.targets import newest_tip
from vivad.git.bases import fetch_branch, main_remote, merge_branches
from vivad.git.config import read_config
from vivad.git.git import git, resolve
from vivad.git.named_branches import is_branch_name, is_twin, switched_to
from vivad.git.own_objects import copy_to_repository, own_objects
from vivad.model.branches import is_tasks_branch
from vivad.model.errors import VivaError
from vivad.model.language import english
from vivad.model.origin import TakenPull
from vivad.model.redaction import redact
from vivad.model.report import last_checked
from vivad.protocol.github import Delivered, Delivery
from vivad.store.store import Store
from vivad.worktrees.results import look_at


class Account(Protocol):
    """What the machine that ran the task knows of its work."""

    async def confirm(self) -> None:
        """That it may still be pushed, now that the base has been fetched."""

    def notes(self) -> list[str]: ...

    def text(self, hosted_as: str, pushed: str) -> str:
        """For its pull request."""


class OwnAccount:
    def __init__(self, store: Store, changeset: Changeset) -> None:
        self._store, self._changeset = store, changeset

    async def confirm(self) -> None:
        await look_at(self._store, self._changeset.task.id)
        await require_clearance(self._store, self._changeset, merging=False)

    def notes(self) -> list[str]:
        store, changeset = self._store, self._changeset
        checked = [check_state(store, changeset)] if last_checked(changeset.writers).options.check else []
        return notes_on(store, changeset) + checked

    def text(self, hosted_as: str, pushed: str) -> str:
        return describe(self._store, self._changeset, hosted_as, pushed)


async def plan_sending(
    store: Store, environ: dict[str, str], changeset: Changeset, asked: Delivery, account: Account | None = None
) -> Shipment:
    repository, task, account = changeset.repository, changeset.task, account or OwnAccount(store, changeset)
    refuse_copy([changeset], asked)
    config = await read_config(repository)
    taken = task.origin.pull if task.origin else None
    remote = _source_of(taken, asked) if taken else push_remote(config, repository)
    url = config.get(f"remote.{taken.remote if taken else remote}.url") or ""
    fork = None if asked.no_pr else await hosted_at(url)
    github = GitHub(fork if taken else await home_of(repository) or fork, environ) if fork else None
    if asked.follow and not (github or asked.no_pr):
        raise VivaError("INVALID", f"{remote} is not on GitHub, so there is nothing to follow", "Leave --follow out.")
    if github:
        try:
            await github.require_login()
        except VivaError as error:
            raise VivaError(error.code, error.message, f"{error.hint} Or only push, with --no-pr.") from None
    if upstream := main_remote(config):  # A push must not bring back a commit that was taken off the base there.
        await fetch_branch(repository, upstream, changeset.into)
        await account.confirm()
    branch = await (_head_of(taken, changeset, github) if taken else _branch(store, changeset, remote, asked.branch))
    with own_objects(repository):
        commit = await _commit(store, changeset, branch, Style(asked.squash, asked.message, not asked.no_verify))
        others = await unpublished(repository, commit) - (1 if asked.squash else changeset.commits_total)
    await copy_to_repository(repository, commit)
    push, pull, notes = Push(remote, branch, commit, inherited=changeset.inherits), None, account.notes()
    if fork and github:
        head, title = f"{taken.owner if taken else fork.owner}:{branch}", redact(task.title, store.secrets)
        if task.github and task.github.pr:
            await refuse_merged(github, head, commit)
        text = account.text(github.hosted.name, commit)
        pull = PullRequest(github.hosted, head, title, text, changeset.into, asked.draft, bool(asked.into))
    if not asked.no_verify and (skipped := await ask_hook(repository, push, [changeset])):
        notes.append(skipped)
    last = changeset.writers[-1] if asked.follow else None
    if last and (last.spec.round.number if last.spec.round else 0) >= (last.options.fix or 0):
        why = english("has had all the rounds of its --fix" if last.options.fix else "was run without --fix")
        notes.append(english(f"The task {why}, so you will only be told of failed CI and comments."))
    if others > 0:
        notes.append(english(f"It also carries earlier commits that {remote} did not have: {others}."))
    if not (pull or asked.no_pr):
        notes.append(english(f"{remote} is not on GitHub, so there is no pull request."))
    result = Delivered(str(repository), branch, commit, await signs(repository), notes, pushed_to=remote)
    part = changeset.part(result)
    part.follow = asked if asked.follow else None
    return Shipment(id="", repository=str(repository), parts=[part], push=push, pull=pull)


def _source_of(pull: TakenPull, asked: Delivery) -> str:
    if asked.branch not in (None, pull.branch):
        raise VivaError("USAGE", f"the task works on pull request #{pull.number}", "Leave --as out.")
    if pull.push_to is None:
        message = f"the fork that pull request #{pull.number} came from is gone"
        raise VivaError("CONFLICT", message, "Merge the task with `vivactl deliver --merge`.")
    return pull.push_to


async def _head_of(pull: TakenPull, changeset: Changeset, github: GitHub | None) -> str:
    if github:
        await require_open(github, pull.number)
    shared = await merge_branches(changeset.repository, changeset.worktree.base_ref)
    if pull.branch in shared and pull.push_to == pull.remote:
        raise VivaError("CONFLICT", f"the pull request comes from {pull.branch} itself", "Use `vivactl land --push`.")
    return pull.branch


async def _commit(store: Store, changeset: Changeset, branch: str, style: Style) -> str:
    repository, messages = changeset.repository, Messages(store, changeset, style.message, style.verify)
    if not style.squash:
        return await seal(store, changeset, messages, branch)
    below = changeset.worktree.base if changeset.inherits else await newest_tip(repository, changeset.into)
    start = (await git(repository, "merge-base", changeset.commit, below)).text
    original = await original_of(repository, changeset.commit)
    # Such a branch is only added to, so what is new goes on top of the last delivery.
    last = last_pushed(store, repository, branch) if changeset.inherits else None
    if last and await resolve(repository, last) and await is_twin(repository, last, start, changeset.commit):
        if (await original_of(repository, last)).tree == original.tree:
            return last
        start = last
    # With the candidate's own date, a second delivery of the same work pushes nothing new.
    dated = original.author | {"GIT_COMMITTER_DATE": original.author["GIT_AUTHOR_DATE"]}
    return await owners_commit(repository, original.tree, [start], await messages.of_squash(), dated)


async def _branch(store: Store, changeset: Changeset, remote: str, asked: str | None) -> str:
    """Its name on the remote. One that the owner gave is kept for later deliveries."""
    link, worktree = changeset.task.github, changeset.worktree
    earlier = link.branch if link and link.branch and not is_tasks_branch(link.branch) else None
    named = await switched_to(*worktree.place, worktree.base_ref) or (worktree.link.branch if worktree.link else None)
    if named and (asked or earlier or named) == named:
        return named
    if asked is None or asked == worktree.branch:
        return earlier if earlier and not asked and not worktree.variant else worktree.branch
    repository = changeset.repository
    if not await is_branch_name(repository, asked):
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
