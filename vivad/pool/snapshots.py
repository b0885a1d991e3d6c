"""A checkout's state as commits, which git can send, and bringing a worktree to such a state. Both sides use it."""

import asyncio
from pathlib import Path

from vivad.git.carrying import State, carry, state_in
from vivad.git.git import git
from vivad.git.inspection import View, branch_tip, inspect
from vivad.git.layout import branch_at
from vivad.git.merges import commit_tree
from vivad.git.returning import point_head
from vivad.pool.messages import Snapshot

DURABLY = {"core.fsync": "committed,reference"}


def refs_of(worktree: str) -> str:
    """Where the other machine's copy of a repository keeps what came for a worktree, and its result."""
    return f"refs/viva/pool/{Path(worktree).name}"


async def snapshot_of(view: View) -> Snapshot:
    await _await_index(view)
    head, files = await state_in(view)
    if files == head:
        return Snapshot(head, head)
    return Snapshot(head, await commit_tree(view.repository, files, [head], "What is uncommitted\n", True), files)


async def move_worktree(repository: Path, path: Path, branch: str, before: Snapshot, after: Snapshot) -> None:
    """It overwrites no file that has changed since `before`. Safe to repeat."""
    async with inspect(repository, path, branch) as view:
        await _await_index(view)
        await carry(view, before.commit, State(after.head, after.commit))
    if (tip := await branch_tip(repository, branch)) != after.head:
        moving = ("update-ref", "--no-deref", "-m", "viva: from the pool", f"refs/heads/{branch}")
        await git(repository, *moving, after.head, tip or "", config=DURABLY)
    if branch_at(view.admin) != branch:
        point_head(view.admin, f"ref: refs/heads/{branch}")


async def _await_index(view: View) -> None:
    """An editor's `git status` locks it for a moment, which must fail no run."""
    for _ in range(100):
        if not (view.admin / "index.lock").exists():
            return
        await asyncio.sleep(0.05)
