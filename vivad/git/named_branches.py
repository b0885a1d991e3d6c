"""A branch of the owner's that a task works for. No run can write it: the daemon moves it afterwards."""

import os
from pathlib import Path

from vivad.git.bases import default_branch, merge_branches
from vivad.git.git import git, is_ancestor
from vivad.git.inspection import branch_tip
from vivad.git.layout import admin_dir, branch_at, left_head, private_dir, read_line, written_branches
from vivad.git.owners_checkouts import checkout_with
from vivad.model.branches import is_tasks_branch
from vivad.model.errors import VivaError


async def is_branch_name(repository: Path, name: str) -> bool:
    """One that the owner may choose."""
    if "\0" in name or name.startswith(("-", "refs/")) or name in ("HEAD", "@") or is_tasks_branch(name):
        return False
    return not (await git(repository, "check-ref-format", f"refs/heads/{name}", ok=None)).code


async def require_workable(repository: Path, name: str, adopted: bool = False) -> None:
    if not await is_branch_name(repository, name):
        raise VivaError("INVALID", f"{name[:100]!r} cannot name a task's branch", "Give a name such as feat/tea.")
    if name == await default_branch(repository):
        hint = "Start an ordinary task, and merge it with `vivactl land`."
        raise VivaError("INVALID", f"{name} is the default branch, which only you move", hint)
    if not adopted and (checkout := checkout_with(repository, name)):
        hint = f"Let members work there with `vivactl worktree adopt {checkout}`, or start from it with --base {name}."
        raise VivaError("CONFLICT", f"{name} is checked out in {checkout}", hint)


async def move_branch(repository: Path, name: str, old: str | None, new: str) -> None:
    """Only if it is still at `old`."""
    if name not in written_branches(repository):
        with (private_dir(repository) / "written-branches").open("ab") as file:
            file.write(os.fsencode(f"{name}\n"))
    await git(repository, "update-ref", "--no-deref", "-m", "viva: task", f"refs/heads/{name}", new, old or "")


async def is_twin(repository: Path, commit: str, start: str, head: str) -> bool:
    """A delivery that signs or squashes pushes other commits with the same files."""
    trees = await git(repository, "rev-list", "--no-commit-header", "--format=%T", head, f"^{start}")
    return (await git(repository, "rev-parse", f"{commit}^{{tree}}")).text in trees.text.split()


async def switched_to(repository: Path, worktree: Path, branch: str, base_ref: str) -> str | None:
    """The branch that the owner has renamed the task's to, or has made from it in its worktree."""
    admin = admin_dir(repository, worktree)
    name = branch_at(admin)
    # A run can point its HEAD at any branch, which must not get that one moved.
    if name is None or is_tasks_branch(name) or read_line(admin / "HEAD") == read_line(left_head(repository, worktree)):
        return None
    own, tip = await branch_tip(repository, branch), await branch_tip(repository, name)
    if tip is None or name in await merge_branches(repository, base_ref):
        return None
    return name if own is None or await is_ancestor(repository, own, tip) else None
