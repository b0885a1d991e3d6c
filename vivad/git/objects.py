"""Keeps a repository's history out of a run's reach.

To commit, a run must be able to write the folders of loose objects, but not `objects/pack`. So loose objects are
moved into a pack before a run starts and after it ends. Git prefers a packed object to a loose one of the same id.

What you add, commit or fetch in your main checkout meanwhile is packed a second later. Past 50 packs, Viva calls `git
gc --auto`. A run's LFS files are stored apart, and join yours once their hashes are checked.
"""

import asyncio
import contextlib
import os
import re
from pathlib import Path
from weakref import WeakValueDictionary

import structlog

from vivad.git.git import CHECKOUT_TIME_LIMIT, git
from vivad.git.layout import OBJECT_ID, common_dir

_PACKS_BEFORE_GC = 50  # git's own gc.autoPackLimit
_packing: WeakValueDictionary[Path, asyncio.Lock] = WeakValueDictionary()


async def pack_loose_objects(repository: Path) -> None:
    objects = common_dir(repository) / "objects"
    async with _packing.setdefault(repository, asyncio.Lock()):
        loose = await asyncio.to_thread(_loose, objects)
        if not loose:
            return
        packed = await git(
            repository,
            *("pack-objects", "--quiet", "--incremental", "--non-empty", "--delta-base-offset", objects / "pack/pack"),
            stdin="".join(f"{name}\n" for name in loose).encode(),
            config={"core.fsync": "pack,pack-metadata"},
            ok=None,
            seconds=CHECKOUT_TIME_LIMIT,
        )
        if packed.code:
            # One damaged object fails the lot. This slower way takes only those that history needs.
            structlog.get_logger().warning("loose objects not packed", repository=str(repository), cause=packed.cause)
            await git(repository, "repack", "-q", "--no-write-bitmap-index", ok=None, seconds=CHECKOUT_TIME_LIMIT)
        elif await asyncio.to_thread(_drop, objects, loose) > _PACKS_BEFORE_GC:
            await git(repository, "gc", "--auto", "--quiet", ok=None, seconds=CHECKOUT_TIME_LIMIT)


def _loose(objects: Path) -> list[str]:
    """It also removes the links and pipes that a run left: git would store objects through one, or hang on it."""
    names = []
    for folder in [entry for entry in os.scandir(objects) if re.fullmatch("[0-9a-f]{2}", entry.name)]:
        with contextlib.suppress(OSError):  # the owner's gc removes empty folders
            if not folder.is_dir(follow_symlinks=False):
                os.unlink(folder)
                continue
            for file in list(os.scandir(folder)):
                if file.is_file(follow_symlinks=False):
                    names.append(folder.name + file.name)
                elif not file.is_dir(follow_symlinks=False):
                    os.unlink(file)
    return [name for name in names if OBJECT_ID.fullmatch(name)]


def _drop(objects: Path, names: list[str]) -> int:
    """Remove the loose copies and count the packs. `git prune-packed` would pull folders from under a commit."""
    for name in names:
        with contextlib.suppress(OSError):
            os.unlink(f"{objects}/{name[:2]}/{name[2:]}")
    return sum(name.endswith(".pack") for name in os.listdir(objects / "pack"))
