"""Clearing what a run left in the git folders that it could write, before the owner's git meets it.

After a write run, Viva removes links, stale locks and broken refs from the git folders that it could write, and
comments out the `exec` lines of an unfinished rebase.
"""

import asyncio
import contextlib
import os
import re
from pathlib import Path

from vivad.git.config import read_config
from vivad.git.git import commits_among, git, resolve
from vivad.git.layout import branch_folders, common_dir, existing_admin_dir, left_head, read_line, remove_tree
from vivad.git.lfs import keep_lfs_files


async def clear_leftovers(repository: Path, worktree: Path, branch: str, since: str) -> None:
    """Call it only while nothing writes in the worktree. `since` is where the branch stood before the run."""
    admin = existing_admin_dir(repository, worktree)
    await asyncio.to_thread(_disarm, repository, admin, branch)
    note_head(repository, worktree)
    await _repair_refs(repository, branch, since)
    if (admin / "lfs").exists():
        await asyncio.to_thread(keep_lfs_files, await read_config(repository), common_dir(repository), admin)


def note_head(repository: Path, worktree: Path) -> None:
    """After a member's code has run, so that a later change of HEAD is known to be the owner's."""
    left_head(repository, worktree).write_bytes(
        os.fsencode(read_line(existing_admin_dir(repository, worktree) / "HEAD"))
    )


async def _repair_refs(repository: Path, branch: str, since: str) -> None:
    """One broken ref fails every fetch and gc in the repository, and a symbolic one passes on writes to its target."""
    folder, _ = branch_folders(repository, branch)
    own = folder / Path(branch).name
    refs = await asyncio.to_thread(lambda: {f: read_line(f) for f in folder.rglob("*") if f.is_file()})
    if refs == {own: since}:
        return
    commits = await commits_among(repository, refs.values())
    sound = {file for file, value in refs.items() if value in commits}
    for file in refs.keys() - sound:
        await asyncio.to_thread(file.unlink)
    if own not in sound and not await resolve(repository, f"refs/heads/{branch}"):
        await git(repository, "update-ref", "--no-deref", "-m", "viva: restore", f"refs/heads/{branch}", since)


def _disarm(repository: Path, admin: Path, branch: str) -> None:
    for top in (admin, *branch_folders(repository, branch)):
        for folder, children, files in os.walk(top):
            for path in (Path(folder, name) for name in (*children, *files)):
                # Git would write through a link, hang on a pipe, and stop at the lock of a git that was killed.
                if path.is_symlink() or not (path.is_file() or path.is_dir()) or path.name.endswith(".lock"):
                    remove_tree(path)
            if folder == str(admin) and "modules" in children:
                children.remove("modules")
    # Made only to be kept read-only. Even empty, it has `git worktree remove` and `move` refuse.
    with contextlib.suppress(OSError):
        (admin / "modules").rmdir()
    # `git rebase --continue` and `git cherry-pick --continue` run the programs that these name.
    for name in ("rebase-merge/strategy", "rebase-apply/strategy", "sequencer/opts"):
        if (admin / name).is_file():
            (admin / name).unlink()
    todo = admin / "rebase-merge/git-rebase-todo"
    if todo.is_file():
        steps = todo.read_bytes()
        todo.unlink()
        todo.write_bytes(re.sub(rb"(?m)^[ \t\r]*(?:exec|x|update-ref|u)\s", rb"# \g<0>", steps))
