"""Making a task's worktree."""

import asyncio
import contextlib
import fcntl
import os
import shutil
from collections.abc import AsyncIterator
from pathlib import Path
from weakref import WeakValueDictionary

from vivad.model.errors import VivaError
from vivad.repos.bases import Base, choose_base
from vivad.repos.config import read_config
from vivad.repos.git import CHECKOUT_TIME_LIMIT, NOT_THE_OWNERS, git, resolve
from vivad.repos.ignored import copy_included
from vivad.repos.layout import admin_dir, branch_folders, common_dir, private_dir, read_line, remove_tree
from vivad.repos.objects import pack_loose_objects
from vivad.repos.submodules import add_submodules

__all__ = ["Base", "add_worktree", "choose_base"]

_adding: WeakValueDictionary[Path, asyncio.Lock] = WeakValueDictionary()


async def add_worktree(repository: Path, path: Path, branch: str, commit: str) -> None:
    """Check `branch` out at `path`, making it at `commit` if it is new.

    A finished worktree is left as it is, one that a crash cut short is made again, and one that was deleted by hand
    comes back from its branch.
    """
    path = path.resolve()
    try:
        async with _adding.setdefault(path, asyncio.Lock()):
            results = await asyncio.gather(
                _ensure(repository, path, branch, commit), pack_loose_objects(repository), return_exceptions=True
            )
        for result in results:
            if result is not None:
                raise result
    except OSError as error:
        raise VivaError(
            "UNAVAILABLE",
            f"cannot make a worktree of {repository} at {path}: {error}",
            "Check that both can be written and that the disk has room.",
        ) from error


async def _ensure(repository: Path, path: Path, branch: str, commit: str) -> None:
    admin = admin_dir(repository, path)
    if (common_dir(repository) / "reftable").exists():
        raise VivaError(
            "UNAVAILABLE",
            f"{repository} keeps all refs in one reftable, so a run cannot be confined to its own branch",
            "Convert it: git refs migrate --ref-format=files",
        )
    # It exists from before the first write until after the last, and no run can make it.
    marker = private_dir(repository) / f"{admin.name}.unfinished"
    if not marker.exists():
        if admin.is_dir() and (path / ".git").exists():
            return
        _refuse_to_overwrite(repository, path, admin)
    async with _claim(marker) as lock:
        await asyncio.to_thread(_clear, path, admin)
        try:
            commit = await _make_branch(repository, branch, commit)
            await asyncio.to_thread(_register, repository, path, admin, branch)
            await _fill(repository, path, admin, commit, lock)
        except (VivaError, OSError):
            await asyncio.to_thread(_clear, path, admin)
            marker.unlink()
            raise
        marker.unlink()


def _refuse_to_overwrite(repository: Path, path: Path, admin: Path) -> None:
    if path.exists() and any(path.iterdir()):
        raise VivaError(
            "CONFLICT",
            f"{path} holds files but is not a worktree of {repository}",
            "Move that folder away, and Viva will check the branch out afresh.",
        )
    elsewhere = read_line(admin / "gitdir")
    if elsewhere and os.path.exists(elsewhere):
        raise VivaError(
            "CONFLICT",
            f"the worktree {path} was moved to {Path(elsewhere).parent}",
            "Move it back with `git worktree move`.",
        )


@contextlib.asynccontextmanager
async def _claim(marker: Path) -> AsyncIterator[int]:
    """Git inherits this lock, so a checkout that outlived a killed daemon ends before the next begins."""
    with marker.open("a") as file:
        for _ in range(int(CHECKOUT_TIME_LIMIT * 10)):
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            await asyncio.sleep(0.1)
        else:
            raise VivaError("CONFLICT", f"an earlier git still holds {marker}", "End that process, then try again.")
        yield file.fileno()


def _clear(path: Path, admin: Path) -> None:
    remove_tree(path)
    remove_tree(admin)


async def _make_branch(repository: Path, branch: str, commit: str) -> str:
    """The branch's commit. One that exists is never moved."""
    ref = f"refs/heads/{branch}"
    folder, _ = branch_folders(repository, branch)
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):
        (folder / f"{Path(branch).name}.lock").unlink()  # left by a git that was killed
    made = await git(repository, "update-ref", "--no-deref", "-m", "viva: start", ref, commit, "", ok=None)
    if made.code == 0:
        return commit
    if tip := await resolve(repository, ref):
        return tip
    raise VivaError(
        "CONFLICT",
        f"cannot make the branch {branch} in {repository}: {made.cause}",
        "If a branch named `viva` is in the way, rename it: git branch -m viva NEW-NAME",
    )


def _register(repository: Path, path: Path, admin: Path, branch: str) -> None:
    """Write what `git worktree add` writes, but in one rename: git fails on meeting a half-made worktree."""
    draft = private_dir(repository) / admin.name
    draft.mkdir(exist_ok=True)
    (draft / "gitdir").write_bytes(os.fsencode(f"{path}/.git\n"))
    (draft / "commondir").write_bytes(b"../..\n")
    (draft / "HEAD").write_bytes(os.fsencode(f"ref: refs/heads/{branch}\n"))
    path.mkdir(parents=True)
    (path / ".git").write_bytes(os.fsencode(f"gitdir: {admin}\n"))
    admin.parent.mkdir(exist_ok=True)
    draft.rename(admin)


async def _fill(repository: Path, path: Path, admin: Path, commit: str, lock: int) -> None:
    config = await read_config(repository)
    settings = {"checkout.workers": config.get("checkout.workers") or "0"}  # 0 means one for each core
    if config.own_filters() and (await git(repository, "rev-list", "-1", commit, *NOT_THE_OWNERS)).text:
        settings |= config.without_filters()
    env = {"GIT_DIR": str(admin), "GIT_WORK_TREE": str(path)}
    await git(
        repository,
        *("read-tree", "--reset", "-u", commit),
        config=settings,
        env=env,
        seconds=CHECKOUT_TIME_LIMIT,
        holding=[lock],
    )
    if not config.get("filter.lfs.clean") and "filter=lfs" in read_line(path / ".gitattributes"):
        remedy = "Run" if shutil.which("git-lfs") else "Install git-lfs and run"
        raise VivaError(
            "UNAVAILABLE",
            f"{repository} uses Git LFS, which is not set up, so its large files would be mere pointers",
            f"{remedy} `git lfs install`.",
        )
    await add_submodules(repository, path, commit, lock)
    await copy_included(repository, path)
