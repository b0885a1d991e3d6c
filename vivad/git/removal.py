"""What removing a worktree would lose, and removing it."""

import asyncio
import os
import stat
import time
from pathlib import Path
from typing import Literal

from vivad.git.bases import checked_out, merge_targets
from vivad.git.git import git, is_ancestor, resolve
from vivad.git.inspection import View, branch_tip, head_elsewhere, inspect
from vivad.git.layout import (
    PLACEHOLDER,
    admin_dir,
    branch_folders,
    common_dir,
    left_head,
    moved_to,
    private_dir,
    read_line,
    remove_tree,
    stash_dir,
    task_refs,
    unfinished_marker,
)
from vivad.git.merges import commit_tree, is_merged_into_any
from vivad.git.snapshots import working_tree
from vivad.git.spans import span_of
from vivad.git.stashes import keep_stash
from vivad.git.strays import keep_strays, strays_of
from vivad.model.errors import VivaError

State = Literal["unchanged", "merged", "unmerged", "uncommitted"]


async def state_of(repository: Path, worktree: Path, branch: str, base_ref: str, base_commit: str) -> State:
    """How a worktree's work stands. Where its folder is gone, its commits alone decide."""
    merged_with_files: set[str] = set()
    if is_present(repository, worktree):
        async with inspect(repository, worktree, branch) as view:
            await view.heed_all_files()
            if view.operation or await view.changes_in_submodules():
                return "uncommitted"
            changes = await view.changes()
            if changes and not await _files_are_merged(view, changes, base_ref, base_commit):
                return "uncommitted"
            merged_with_files = {view.head} if changes else set()
    commits = [
        commit
        for commit in await _commits(repository, worktree, branch)
        if commit not in merged_with_files and (await span_of(repository, commit, base_commit)).commits
    ]
    if not commits:
        return "merged" if merged_with_files else "unchanged"
    targets = await merge_targets(repository, base_ref)
    for commit in commits:
        if not await is_merged_into_any(repository, base_commit, commit, targets):
            return "unmerged"
    return "merged"


async def _files_are_merged(view: View, changes: list[bytes], base_ref: str, base_commit: str) -> bool:
    """Files stay uncommitted in the worktree when `deliver` or a later task takes them along."""
    repository, names = view.repository, set(map(os.fsdecode, changes))
    targets = await merge_targets(repository, base_ref)
    targets = [each for each in targets if names <= (await span_of(repository, each, base_commit)).files]
    if not targets:
        return False
    tree = await working_tree(view, changes)
    # A change that is only in the index, or that git cannot store, is in no tree.
    stored = await git(repository, "diff-tree", "-r", "-z", "--name-only", view.head, tree)
    if not set(changes) <= set(stored.stdout.split(b"\0")):
        return False
    commit = await commit_tree(repository, tree, [view.head], "Trial\n", stable=True)
    return await is_merged_into_any(repository, base_commit, commit, targets)


def is_present(repository: Path, worktree: Path) -> bool:
    """False also for a checkout that is under way or was cut short, whose missing files nobody has deleted."""
    there = worktree.is_dir() and admin_dir(repository, worktree).is_dir()
    return there and not unfinished_marker(repository, worktree).exists()


async def keep_for_recovery(repository: Path, worktree: Path, branch: str) -> str | None:
    """Put all of a worktree's work, committed or not, under a ref of its own, and name the ref."""
    commits = await _commits(repository, worktree, branch)
    tree = None
    if is_present(repository, worktree):
        async with inspect(repository, worktree, branch) as view:
            await view.heed_all_files()
            changes = await view.changes()
            if nested := [path for path in changes if path.endswith(b"/")] + await view.changes_in_submodules():
                raise VivaError(
                    "CONFLICT",
                    f"{nested[0].decode(errors='replace')} is in a nested repository, which no ref can keep",
                    f"Move or delete it in {worktree}, then try again.",
                )
            staged = await view.git("write-tree", ok=None)
            tree = await working_tree(view, changes) if changes else None
            # A version that was staged, and then changed on disk, is in the index alone.
            if tree and not staged.code and staged.text not in (tree, await _tree_of(repository, view.head)):
                commits.append(await commit_tree(repository, staged.text, [view.head], f"Staged on {branch}\n"))
    if not commits:
        return None
    kept = commits[0]
    if tree or len(commits) > 1:
        kept = await commit_tree(repository, tree or f"{kept}^{{tree}}", commits, f"Keep what was left on {branch}\n")
    ref = task_refs("discarded", branch)
    if earlier := await resolve(repository, ref):
        if await is_ancestor(repository, kept, earlier):  # a removal was cut short, and that one has the files too
            return ref
        ref += f"-{time.time_ns()}"
    await git(repository, "update-ref", "--no-deref", ref, kept, config={"core.fsync": "committed,reference"})
    return ref


async def keep_later_strays(repository: Path, worktree: Path, branch: str, base_ref: str) -> None:
    """A run's are kept when it ends. The owner, a check or a setup command may have left more."""
    if is_present(repository, worktree):
        settled = [*await _commits(repository, worktree, branch), *await merge_targets(repository, base_ref)]
        async with inspect(repository, worktree, branch) as view:
            await keep_strays(repository, branch, await strays_of(view, branch, settled))


async def remove_worktree(repository: Path, worktree: Path, branch: str) -> None:
    """Remove the folder, git's record of it and the branch. Safe to repeat."""
    admin = admin_dir(repository, worktree)
    require_removable(repository, worktree, branch)
    await keep_stash(repository, worktree, branch)  # a setup command or a check may have added to it
    # Renamed first, so that a crash leaves no half-deleted worktree that looks like uncommitted work.
    doomed = [worktree.with_name(f".{worktree.name}.removing"), private_dir(repository) / f"{admin.name}.removing"]
    for path, aside in zip((worktree, admin), doomed, strict=True):
        if path.exists():
            await asyncio.to_thread(remove_tree, aside)
            path.rename(aside)
    await git(repository, "update-ref", "--no-deref", "-d", f"refs/heads/{branch}")
    for path in (*doomed, stash_dir(repository, worktree), unfinished_marker(repository, worktree)):
        await asyncio.to_thread(remove_tree, path)
    left_head(repository, worktree).unlink(missing_ok=True)
    # Other branches that the run made there stay.
    refs, _ = branch_folders(repository, branch)
    if refs.is_dir() and set(os.listdir(refs)) <= {PLACEHOLDER}:
        remove_tree(refs)


def require_removable(repository: Path, worktree: Path, branch: str) -> None:
    admin = admin_dir(repository, worktree)
    if worktree.exists() and not admin.is_dir():
        raise VivaError(
            "CONFLICT",
            f"{repository} no longer knows {worktree}, so its files cannot be compared with anything",
            "Look through that folder and delete it yourself.",
        )
    others = [other for other in (common_dir(repository) / "worktrees").glob("*") if other != admin]
    moved = not worktree.exists() and moved_to(admin)
    if (
        moved
        or checked_out(repository) == branch
        or any(read_line(other / "HEAD") == f"ref: refs/heads/{branch}" for other in others)
    ):
        raise VivaError(
            "CONFLICT",
            f"{branch} is checked out somewhere other than {worktree}",
            "`git worktree list` shows where. Switch that checkout to another branch, or move it back.",
        )


async def _tree_of(repository: Path, commit: str) -> str:
    return (await git(repository, "rev-parse", f"{commit}^{{tree}}")).text


async def _commits(repository: Path, worktree: Path, branch: str) -> list[str]:
    """The worktree's HEAD and its branch's tip, which differ if a run left the branch."""
    head = await head_elsewhere(repository, admin_dir(repository, worktree), branch)
    return list(dict.fromkeys(filter(None, (head, await branch_tip(repository, branch)))))


async def size_of(folder: Path) -> int:
    """Bytes on disk, counting a file with several names once."""
    return await asyncio.to_thread(_size, folder)


def _size(top: Path) -> int:
    total, linked, pending = 0, set(), [str(top)]
    while pending:
        path = pending.pop()
        try:
            status = os.lstat(path)
            if stat.S_ISDIR(status.st_mode):
                pending += (f"{path}/{name}" for name in os.listdir(path))
            elif status.st_nlink > 1:
                if status.st_ino in linked:
                    continue
                linked.add(status.st_ino)
        except OSError:  # a run may be deleting as we count
            continue
        total += status.st_blocks * 512
    return total
