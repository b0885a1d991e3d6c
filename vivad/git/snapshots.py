"""A worktree's uncommitted changes as a commit. The worktree, its index and its branch stay as they are."""

import asyncio
import os
from pathlib import Path

from vivad.git.config import read_config
from vivad.git.evidence import result_of
from vivad.git.inspection import View, inspect
from vivad.git.merges import combine, commit_tree
from vivad.model.errors import VivaError


async def snapshot(repository: Path, worktree: Path, branch: str) -> str:
    """The commit that later work builds on: all that was committed, and all that was not."""
    async with inspect(repository, worktree, branch) as view:
        if view.operation:
            raise VivaError(
                "CONFLICT",
                f"a {view.operation} was left unfinished in {worktree}",
                f"Finish or abort it there (`git {view.operation} --abort`), or `vivactl continue` the task.",
            )
        result, _ = await result_of(view, branch)
        changes = await view.changes()
        if not changes:
            return result
        await _refuse_filtered(view, changes)
        tree = await working_tree(view, changes)
    message = f"Add what was left uncommitted on {branch}\n"
    commit = await commit_tree(repository, tree, [view.head], message, stable=True)
    return commit if result == view.head else await combine(repository, {branch: result, "its worktree": commit})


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


async def _refuse_filtered(view: View, changes: list[bytes]) -> None:
    """Viva runs none of the owner's filters on an agent's files, and one such as git-crypt must not be skipped."""
    filters = (await read_config(view.repository)).own_filters()
    if not filters:
        return
    fields = (await view.git("check-attr", "-z", "--stdin", "filter", stdin=b"\0".join(changes))).text.split("\0")
    for path, name in zip(fields[0::3], fields[2::3], strict=False):
        if name in filters:
            raise VivaError(
                "CONFLICT",
                f"{path} is uncommitted in {view.checkout} and needs the git filter {name}",
                "Commit it there, or `vivactl continue` the task and ask for that.",
            )
