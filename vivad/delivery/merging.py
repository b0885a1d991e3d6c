"""Merging a task into a branch of the owner's own repository."""

import os
from pathlib import Path

from msgspec import Struct

from vivad.delivery.changesets import Changeset
from vivad.delivery.signing import owners_commit
from vivad.git.config import read_config
from vivad.git.git import CHECKOUT_TIME_LIMIT, git, is_ancestor, resolve
from vivad.git.layout import common_dir, read_line
from vivad.git.merges import merge_trees
from vivad.model.errors import VivaError
from vivad.model.work import Task


class Advance(Struct):
    """A merge that is worked out, with nothing moved yet."""

    changeset: Changeset
    old: str
    new: str
    checkout: Path | None  # the owner's, if one is on that branch


async def prepare_merge(task: Task, changeset: Changeset, writer: str, vivas_home: Path) -> Advance:
    """`writer` is the last run that wrote it. The task's latest may be a review, or another variant's."""
    repository, into, ref = changeset.repository, changeset.into, f"refs/heads/{changeset.into}"
    if into.startswith("viva/"):
        raise VivaError("INVALID", f"{into} is a task's branch", "Start a new task with --after for each of the two.")
    old = await resolve(repository, ref)
    if old is None:
        hint = "Check it out once, or name one with --into."
        raise VivaError("NOT_FOUND", f"{repository} has no branch {into}", hint)
    # Its checkout is detached meanwhile, and aborting the rebase would take the merge off the branch again.
    common = common_dir(repository)
    if ref in map(read_line, (*common.glob("rebase-*/head-name"), *common.glob("worktrees/*/rebase-*/head-name"))):
        raise VivaError("CONFLICT", f"{into} is being rebased in {repository}", "Finish that, then deliver again.")
    new = await _merged(task, changeset, writer, old)
    return Advance(changeset, old, new, await _checkout_on(repository, ref, vivas_home))


async def _merged(task: Task, changeset: Changeset, writer: str, old: str) -> str:
    repository, into = changeset.repository, changeset.into
    if await is_ancestor(repository, old, changeset.commit):
        return changeset.commit
    merge = await merge_trees(repository, old, changeset.commit)
    if not merge.clean:
        raise VivaError(
            "CONFLICT",
            f"{changeset.branch} conflicts with {into} in {', '.join(merge.conflicts[:10]) or 'a moved folder'}",
            f'Nothing was merged. Try `vivactl continue {writer} "Merge {into} and resolve the conflicts"`.',
        )
    message = f"Merge task {task.id}: {task.title}\n".encode()
    return await owners_commit(repository, merge.tree, [old, changeset.commit], message)


async def apply_merge(advance: Advance) -> None:
    """Move the branch, and the checkout that is on it. Git refuses to overwrite any file of the owner's."""
    repository, ref, checkout = advance.changeset.repository, f"refs/heads/{advance.changeset.into}", advance.checkout
    if checkout is None:
        await git(repository, "update-ref", "-m", f"deliver {advance.changeset.branch}", ref, advance.new, advance.old)
        return
    options = ("--ff-only", "--no-squash", "--no-autostash", "--no-overwrite-ignore", "--quiet")
    # Viva's git ignores sparse checkouts by default, which here would fill in what the owner left out.
    sparse = {"core.sparseCheckout": (await read_config(checkout)).get("core.sparsecheckout") or "false"}
    merged = await git(checkout, "merge", *options, advance.new, config=sparse, ok=None, seconds=CHECKOUT_TIME_LIMIT)
    if merged.code:
        hint = "Commit or stash your changes there, then deliver again."
        raise VivaError("CONFLICT", f"{checkout} cannot take the merge: {merged.cause}", hint)


async def _checkout_on(repository: Path, ref: str, vivas_home: Path) -> Path | None:
    listing = os.fsdecode((await git(repository, "worktree", "list", "--porcelain", "-z")).stdout)
    for first, *facts in (entry.split("\0") for entry in listing.split("\0\0")):
        path = Path(first.removeprefix("worktree "))
        if path == common_dir(repository):  # git takes a --separate-git-dir for the checkout
            path = repository
        # A run can point its own HEAD anywhere, and its worktree is no place to run the owner's git.
        if f"branch {ref}" in facts and path.is_dir() and not path.resolve().is_relative_to(vivas_home.resolve()):
            return path
    return None
