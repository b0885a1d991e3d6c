"""Following a repository that the owner has moved."""

import os
import shutil
from pathlib import Path

from vivad.git.git import commits_among
from vivad.git.layout import admin_dir, common_dir, git_dir, module_dirs, read_line
from vivad.git.own_objects import own_folder, own_folder_at
from vivad.model.errors import VivaError
from vivad.model.places import Worktree


async def require_same(old: Path, new: Path, worktrees: list[Worktree]) -> None:
    if git_dir(old):
        raise VivaError("CONFLICT", f"there is still a repository at {old}", "Move it first, then tell Viva.")
    bases = {each.base for each in worktrees}
    knows = any(admin_dir(new, Path(each.path)).is_dir() for each in worktrees)
    if worktrees and not (knows and await commits_among(new, bases)):
        message = f"{new} does not have the worktrees of the repository that was at {old}"
        raise VivaError("INVALID", message, "Name the folder that it was moved to. A new clone will not do.")


def repair(old: Path, new: Path, worktrees: list[Worktree]) -> None:
    """Point Viva's worktrees and objects at the new place. Safe to repeat."""
    common = common_dir(new)
    former = old / common.relative_to(new) if common.is_relative_to(new) else common
    if former != common and (objects := own_folder_at(former) / "objects").is_dir():
        wanted = own_folder(new) / "objects"
        shutil.copytree(objects, wanted, ignore=shutil.ignore_patterns("info"), dirs_exist_ok=True)
        shutil.rmtree(objects)
    for path in (Path(each.path) for each in worktrees):
        if (admin := admin_dir(new, path)).is_dir():
            _point(path, admin)
            for module in module_dirs(admin):
                _follow_module(module, path)


def _follow_module(module: Path, worktree: Path) -> None:
    for line in read_line(module / "config").splitlines():
        name, _, value = line.strip().partition(" = ")
        if name == "worktree" and (checkout := (module / value.strip('"')).resolve()).is_relative_to(worktree):
            _point(checkout, module)


def _point(checkout: Path, admin: Path) -> None:
    """A run may have left a link in the file's place."""
    if checkout.is_dir() and not (pointer := checkout / ".git").is_dir():
        pointer.unlink(missing_ok=True)
        pointer.write_bytes(os.fsencode(f"gitdir: {admin}\n"))
