"""Bringing a worktree back to its work, after a run that left HEAD somewhere else.

If a run left HEAD on an old commit or on your branch, the worktree goes back to its branch before the check, with its
uncommitted files. If it committed on a detached HEAD and stayed there, that commit is the work. Files that the check
writes are no part of the work until somebody edits or commits them.
"""

import asyncio
import os
import shutil
from pathlib import Path

from vivad.git.bases import merge_branches
from vivad.git.evidence import result_of
from vivad.git.inspection import View, branch_tip, inspect
from vivad.git.layout import existing_admin_dir, read_line
from vivad.git.own_objects import own_objects
from vivad.git.snapshots import commit_with_files, working_tree


async def return_to_work(repository: Path, worktree: Path, branch: str, base_ref: str | None) -> None:
    """So the check sees what would be delivered, and the owner's branch is free. Uncommitted files come along.

    Call it only while nothing writes in the worktree. If they conflict, it raises, and changes no file.
    """
    admin = existing_admin_dir(repository, worktree)
    pointer = read_line(admin / "HEAD")
    if pointer == f"ref: refs/heads/{branch}":
        return
    with own_objects(repository):
        async with inspect(repository, worktree, branch) as view:
            if pointer.removeprefix("ref: refs/heads/") in await merge_branches(repository, base_ref):
                point_head(admin, view.head)
            result, _ = await result_of(view, branch)
            if view.operation or result != await branch_tip(repository, branch):
                return
            if result != view.head:
                await _switch(view, branch, result)
    point_head(admin, f"ref: refs/heads/{branch}")


async def _switch(view: View, branch: str, result: str) -> None:
    changes = await view.changes()
    wanted = await commit_with_files(view, branch, result, changes)
    present = await working_tree(view, changes)
    await view.git("update-index", "-q", "--ignore-submodules", "--refresh", ok=None)
    await view.git("read-tree", "-m", "-u", present, wanted)
    await view.git("read-tree", "--reset", result)  # the index must name nothing that only Viva's store has
    await asyncio.to_thread(shutil.copy2, view.scratch / "index", view.admin / "index.lock")
    os.replace(view.admin / "index.lock", view.admin / "index")


def point_head(admin: Path, target: str) -> None:
    (admin / "HEAD.lock").write_bytes(os.fsencode(f"{target}\n"))
    os.replace(admin / "HEAD.lock", admin / "HEAD")
