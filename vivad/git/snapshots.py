"""A worktree's uncommitted changes as a commit. The worktree, its index and its branch stay as they are."""

import asyncio
import os
from pathlib import Path

from vivad.git.evidence import result_of
from vivad.git.git import git
from vivad.git.inspection import View, inspect
from vivad.git.merges import combine, commit_tree
from vivad.model.candidate import Residue
from vivad.model.errors import VivaError


async def snapshot(repository: Path, worktree: Path, branch: str) -> str:
    """The commit that later work builds on: all that was committed, and all that was not."""
    async with inspect(repository, worktree, branch) as view:
        result, _ = await result_of(view, branch)
        return await commit_with_files(view, branch, result, await view.changes())


async def commit_with_files(
    view: View, branch: str, result: str, changes: list[bytes], residue: Residue | None = None
) -> str:
    """`result` with the uncommitted changes on top, but for those that a check has made."""
    if view.operation:
        raise VivaError(
            "CONFLICT",
            f"a {view.operation} was left unfinished in {view.checkout}",
            f"Finish or abort it there (`git {view.operation} --abort`), or `vivactl continue` the task.",
        )
    if not changes:
        return result
    tree = await working_tree(view, changes)
    if residue:
        tree = await _without(view, tree, changes, residue)
    if not (differing := await differences(view.repository, view.head, tree)):
        return result
    # Viva runs none of the owner's filters on an agent's files, and one such as git-crypt must not be skipped.
    for path, name in (await view.filtered([path for path in changes if path in differing])).items():
        raise VivaError(
            "CONFLICT",
            f"{path.decode(errors='replace')} is uncommitted in {view.checkout} and needs the git filter {name}",
            "Commit it there, or `vivactl continue` the task and ask for that.",
        )
    message = f"Add what was left uncommitted on {branch}\n"
    commit = await commit_tree(view.repository, tree, [view.head], message, stable=True)
    return commit if result == view.head else await combine(view.repository, {branch: result, "its worktree": commit})


async def _without(view: View, tree: str, changes: list[bytes], residue: Residue) -> str:
    """Each uncommitted file that is still as the check left it goes back to what it was before."""
    if (await git(view.repository, "rev-parse", *(f"{each}^{{tree}}" for each in residue.trees), ok=None)).code:
        return tree  # A backup does not hold Viva's own objects.
    written = await differences(view.repository, residue.before, residue.after)
    since = await differences(view.repository, residue.after, tree)
    entries = [b"%s\t%s\0" % (written[path], path) for path in changes if path in written and path not in since]
    if not entries:
        return tree
    await view.git("update-index", "--replace", "-z", "--index-info", stdin=b"".join(entries))
    return (await view.git("write-tree")).text


async def differences(repository: Path, old: str, new: str) -> dict[bytes, bytes]:
    """The paths that differ, each with its old mode and object."""
    listing = await git(repository, "diff-tree", "-r", "-z", "--ignore-submodules=none", old, new)
    fields = listing.stdout.split(b"\0")
    return {path: b" ".join(raw[1:].split()[0:3:2]) for raw, path in zip(fields[0::2], fields[1::2], strict=False)}


async def working_tree(view: View, changes: list[bytes]) -> str:
    """The tree of the files as they are on disk. Ignored files and nested repositories are left out."""
    present = await asyncio.to_thread(lambda: [path for path in changes if _storable(view.checkout, path)])
    # Removing first settles conflicts, and files that became folders or links.
    for option, paths in (("--force-remove", changes), ("--add", present)):
        if paths:
            await view.git("update-index", option, "--replace", "-z", "--stdin", stdin=b"\0".join(paths) + b"\0")
    return (await view.git("write-tree")).text


def _storable(checkout: Path, name: bytes) -> bool:
    path = checkout / os.fsdecode(name)
    if name.endswith(b"/") or os.path.realpath(path.parent) != str(path.parent):
        return False
    return path.is_symlink() or path.is_file() or (path / ".git").exists()
