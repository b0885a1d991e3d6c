"""Making a task's worktree.

An ignored `CLAUDE.md`, `CLAUDE.local.md`, `AGENTS.md`, `AGENTS.override.md` or `GEMINI.md` at the top of the main
checkout is copied in. Any other such file between the run's folder and `/` goes into its brief. A link that
`.worktreeinclude` names is copied as a link. Generated hooks come along where `core.hooksPath` is a folder in the
checkout, such as `.husky/_`.

Submodules come from your own copies, or from their remotes if you lack the commit. An address that a member wrote into
`.gitmodules` is not fetched. A checkout that a crash cut short is made again.
"""

import asyncio
import contextlib
import fcntl
import os
from collections.abc import AsyncIterator, Awaitable
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from vivad.git.config import read_config
from vivad.git.git import CHECKOUT_TIME_LIMIT, git, holds_members_work, resolve
from vivad.git.ignored import copy_included
from vivad.git.layout import (
    admin_dir,
    branch_folders,
    common_dir,
    moved_to,
    private_dir,
    remove_tree,
    unfinished_marker,
)
from vivad.git.lfs import require_lfs
from vivad.git.objects import pack_loose_objects
from vivad.git.submodules import add_submodules
from vivad.model.errors import VivaError

# 0 means a worker for each core. For a few hundred files, starting them costs more than they save.
_PARALLEL = {"checkout.workers": "0", "checkout.thresholdforparallelism": "500"}
_adding: WeakValueDictionary[Path, asyncio.Lock] = WeakValueDictionary()


async def add_worktree(repository: Path, path: Path, branch: str, commit: str) -> None:
    """Check `branch` out at `path`, making it at `commit` if it is new.

    A finished worktree is left as it is, one that a crash cut short is made again, and one that was deleted by hand
    comes back from its branch.
    """
    path = path.resolve()
    try:
        async with _adding.setdefault(path, asyncio.Lock()):
            await _ensure(repository, path, branch, commit)
    except OSError as error:
        raise VivaError(
            "UNAVAILABLE",
            f"cannot make a worktree of {repository} at {path}: {error}",
            "Check that both can be written and that the disk has room.",
        ) from error


async def _together(*steps: Awaitable[Any]) -> list[Any]:
    """Like `gather`, but no step is still writing when another's error is raised."""
    results = await asyncio.gather(*steps, return_exceptions=True)
    for result in results:
        if isinstance(result, BaseException):
            raise result
    return results


async def _ensure(repository: Path, path: Path, branch: str, commit: str) -> None:
    admin = admin_dir(repository, path)
    if (common_dir(repository) / "reftable").exists():
        raise VivaError(
            "UNAVAILABLE",
            f"{repository} keeps all refs in one reftable, so a run cannot be confined to its own branch",
            "Convert it: git refs migrate --ref-format=files",
        )
    marker = unfinished_marker(repository, path)
    if not marker.exists():
        if admin.is_dir() and (path / ".git").exists():
            await pack_loose_objects(repository)
            return
        _refuse_to_overwrite(repository, path, admin)
    async with _claim(marker) as lock:
        if os.path.lexists(path) or os.path.lexists(admin):
            await asyncio.to_thread(_clear, path, admin)
        try:
            _register(repository, path, admin, branch)
            _, tip, _ = await _together(  # the longest first
                _check_out(repository, path, commit, lock),
                _make_branch(repository, branch, commit),
                pack_loose_objects(repository),
            )
            if tip != commit:  # rare: the branch was there already
                await _check_out(repository, path, tip, lock)
            await add_submodules(repository, path, tip, lock)
            await copy_included(repository, path)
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
    if elsewhere := moved_to(admin):
        raise VivaError(
            "CONFLICT",
            f"the worktree {path} was moved to {elsewhere}",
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


async def _check_out(repository: Path, path: Path, commit: str, lock: int) -> None:
    config = await read_config(repository)
    settings = {key: config.get(key) or value for key, value in _PARALLEL.items()} | config.git_crypt()
    if config.own_filters() and await holds_members_work(repository, commit):
        settings |= config.without_filters()
    env = {"GIT_DIR": str(admin_dir(repository, path)), "GIT_WORK_TREE": str(path)}
    await git(
        repository,
        *("read-tree", "--reset", "-u", commit),
        config=settings,
        env=env,
        seconds=CHECKOUT_TIME_LIMIT,
        holding=[lock],
    )
    require_lfs(config, repository, path)
