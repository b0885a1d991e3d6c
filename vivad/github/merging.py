"""Merging a task into a branch of the owner's own repository."""

import os
from pathlib import Path

from msgspec import Struct

from vivad.github.parcels import Parcel
from vivad.github.signing import owners_commit
from vivad.model.errors import VivaError
from vivad.model.work import Task
from vivad.repos.git import CHECKOUT_TIME_LIMIT, git, is_ancestor, resolve
from vivad.repos.merges import merge_trees


class Advance(Struct):
    """A merge that is worked out, with nothing moved yet."""

    parcel: Parcel
    old: str
    new: str


async def prepare_merge(task: Task, parcel: Parcel) -> Advance:
    repository, into = parcel.repository, parcel.into
    old = await resolve(repository, f"refs/heads/{into}")
    if old is None:
        raise VivaError(
            "NOT_FOUND", f"{repository} has no branch {into}", "Check it out once, or name one with --into."
        )
    if await is_ancestor(repository, parcel.commit, old):
        return Advance(parcel, old, old)
    if await is_ancestor(repository, old, parcel.commit):
        return Advance(parcel, old, parcel.commit)
    merge = await merge_trees(repository, old, parcel.commit)
    if not merge.clean:
        raise VivaError(
            "CONFLICT",
            f"{parcel.branch} conflicts with {into} in {', '.join(merge.conflicts[:10]) or 'a moved folder'}",
            f'Nothing was merged. Try `vivactl continue {task.id} "Merge {into} and resolve the conflicts"`.',
        )
    message = f"Merge task {task.id}: {task.title}\n".encode()
    return Advance(parcel, old, await owners_commit(repository, merge.tree, [old, parcel.commit], message))


async def apply_merge(advance: Advance, vivas_home: Path) -> None:
    """Move the branch, and the checkout that is on it. Git refuses to overwrite any file of the owner's."""
    repository, ref = advance.parcel.repository, f"refs/heads/{advance.parcel.into}"
    checkout = await _checkout_on(repository, ref, vivas_home)
    if checkout is None:
        await git(repository, "update-ref", "-m", f"deliver {advance.parcel.branch}", ref, advance.new, advance.old)
        return
    options = ("--ff-only", "--no-squash", "--no-autostash", "--no-overwrite-ignore", "--quiet")
    merged = await git(checkout, "merge", *options, advance.new, ok=None, seconds=CHECKOUT_TIME_LIMIT)
    if merged.code:
        hint = "Commit or stash your changes there, then deliver again."
        raise VivaError("CONFLICT", f"{checkout} cannot take the merge: {merged.cause}", hint)


async def _checkout_on(repository: Path, ref: str, vivas_home: Path) -> Path | None:
    listing = os.fsdecode((await git(repository, "worktree", "list", "--porcelain", "-z")).stdout)
    for first, *facts in (entry.split("\0") for entry in listing.split("\0\0")):
        path = Path(first.removeprefix("worktree "))
        # A run can point its own HEAD anywhere, and its worktree is no place to run the owner's git.
        if f"branch {ref}" in facts and path.is_dir() and not path.resolve().is_relative_to(vivas_home.resolve()):
            return path
    return None
