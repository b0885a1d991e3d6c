"""What a worktree holds that neither its commits nor a recovery ref can keep."""

import asyncio
import os
import re
from pathlib import Path
from typing import NamedTuple

from vivad.git.config import read_config
from vivad.git.git import git
from vivad.git.inspection import View, inspect
from vivad.git.layout import admin_dir, git_dir, module_dirs, read_line
from vivad.git.removal import is_present
from vivad.model.language import english

_NESTED = english("is a nested repository, which no ref can keep")
_MADE_A_COMMIT = re.compile(r"\t(commit|cherry-pick|revert|am|rebase)\b|: Merge made by")


class OnlyCopy(NamedTuple):
    path: Path
    why: str


async def only_copies(repository: Path, worktree: Path, branch: str) -> list[OnlyCopy]:
    """It walks the whole folder, so ask only before a removal. No git runs in a repository that a run made."""
    modules = await asyncio.to_thread(module_dirs, admin_dir(repository, worktree))
    found = [
        OnlyCopy(module, english("has commits of a submodule that were never pushed"))
        for module in modules
        if _has_own_commits(module)
        and (await git(module, "rev-list", "-1", "--all", "--reflog", "--not", "--remotes", ok=None)).text
    ]
    if not is_present(repository, worktree):
        return found
    async with inspect(repository, worktree, branch) as view:
        nested, closed = await asyncio.to_thread(_walk, view.checkout)
        pointers = await _filled_pointers(view)
        ignored = await _ignored(view, nested)
        untouched = [path for path in ignored if _is_plain_clone(path) and not await _is_edited(view, path)]
    # Package managers clone into ignored folders, and can do so again.
    own = [path for path in nested if path not in untouched]
    submodules = {module.resolve() for module in modules}
    found += [OnlyCopy(path, english("cannot be read, so nobody knows what it holds")) for path in closed]
    return found + [
        OnlyCopy(path, _NESTED)
        for path in dict.fromkeys((*pointers, *own))
        if path not in closed and git_dir(path) not in submodules
    ]


def _walk(top: Path) -> tuple[list[Path], list[Path]]:
    """The repositories below `top`, and the folders that git passes over because it cannot read them."""
    nested, closed, pending = [], [], [str(top)]
    while pending:
        folder = pending.pop()
        try:
            os.lstat(f"{folder}/.")  # a folder may be listed, and still not be entered
            with os.scandir(folder) as entries:
                for entry in entries:
                    if entry.name != ".git":
                        pending += [entry.path] if entry.is_dir(follow_symlinks=False) else []
                    elif folder != str(top) and (entry.is_dir() or git_dir(Path(folder))):
                        nested.append(Path(folder))
        except OSError:
            closed.append(Path(folder))
    return nested, closed


async def _filled_pointers(view: View) -> list[Path]:
    """Git sees no file in a folder that is committed as a pointer, even once its `.git` is gone."""
    await view.changes()  # repairs a damaged index
    entries = (await view.git("ls-files", "-z", "--stage")).stdout.split(b"\0")
    paths = [view.checkout / os.fsdecode(each.partition(b"\t")[2]) for each in entries if each.startswith(b"160000")]
    return [path for path in paths if os.access(path, os.R_OK) and path.is_dir() and os.listdir(path)]


async def _ignored(view: View, folders: list[Path]) -> set[Path]:
    if not folders:
        return set()
    names = b"\0".join(os.fsencode(f"./{folder.relative_to(view.checkout)}") for folder in folders)
    listing = await view.git("check-ignore", "-z", "--stdin", "--no-index", stdin=names, ok=(0, 1))
    return {view.checkout / os.fsdecode(name) for name in listing.stdout.split(b"\0") if name}


def _is_plain_clone(checkout: Path) -> bool:
    folder = git_dir(checkout)
    if folder is None:
        return False
    fetched = '[remote "' in read_line(folder / "config") or read_line(folder / "FETCH_HEAD")
    return bool(fetched) and not _has_own_commits(folder)


async def _is_edited(view: View, clone: Path) -> bool:
    """Its files against its index, under the owner's settings. What is only new there may be build output."""
    index = (git_dir(clone) or clone) / "index"
    if not index.is_file():
        return False
    env = {"GIT_DIR": str(view.scratch), "GIT_WORK_TREE": str(clone), "GIT_INDEX_FILE": str(index)}
    config = (await read_config(view.repository)).without_filters()
    listing = await git(view.repository, "ls-files", "-z", "--modified", config=config, env=env, ok=None)
    edited = (clone / os.fsdecode(name) for name in listing.stdout.split(b"\0") if name)
    return bool(listing.code) or any(map(os.path.lexists, edited))


def _has_own_commits(folder: Path) -> bool:
    stashed = os.path.exists(folder / "logs/refs/stash")
    return stashed or bool(_MADE_A_COMMIT.search(read_line(folder / "logs/HEAD", 1 << 20)))
