"""What a worktree holds now, as commits in Viva's own store. Git is asked again only once something has changed."""

import asyncio
import os
import time
from pathlib import Path
from typing import NamedTuple

import msgspec

from vivad.git.evidence import head, result_of
from vivad.git.inspection import inspect
from vivad.git.own_objects import own_objects
from vivad.git.removal import is_present
from vivad.git.snapshots import commit_with_files
from vivad.git.stamps import Stamp, stamp_of
from vivad.git.strays import strays_of
from vivad.model.candidate import Residue
from vivad.model.work import Commit

_REMEMBERED = 1000


class Reading(msgspec.Struct, frozen=True):
    head: str
    commit: str  # with the uncommitted files
    unstorable: bool = False  # a nested repository or a submodule has changes, which no commit here can hold
    strays: list[Commit] = []


class _Known(NamedTuple):
    given: object
    ignored: frozenset[str]
    stamp: Stamp
    reading: Reading


_known: dict[Path, _Known] = {}


async def read(repository: Path, worktree: Path, branch: str, settled: list[str], residue: Residue | None) -> Reading:
    """`settled` are the commits whose history is not the task's to lose: its base, and where work is merged."""
    if not is_present(repository, worktree):
        tip = await head(repository, branch)
        return Reading(tip, tip)
    place, given, began = (repository, worktree, branch), (settled, residue), time.time_ns()
    known = _known.get(worktree)
    if known and known.given == given and await asyncio.to_thread(stamp_of, *place, known.ignored) == known.stamp:
        return known.reading
    with own_objects(repository):
        async with inspect(*place) as view:
            changes, ignored = await view.status()
            result, _ = await result_of(view, branch)
            unstorable = any(name.endswith(b"/") for name in changes) or bool(await view.changes_in_submodules())
            commit = await commit_with_files(view, branch, result, changes, residue)
            reading = Reading(result, commit, unstorable, await strays_of(view, branch, [result, *settled]))
    skipped = frozenset(f"{worktree}/{os.fsdecode(name).rstrip('/')}" for name in ignored)
    stamp = await asyncio.to_thread(stamp_of, *place, skipped)
    _known.pop(worktree, None)
    if stamp and stamp.is_before(began):
        _known[worktree] = _Known(given, skipped, stamp, reading)
        if len(_known) > _REMEMBERED:
            del _known[next(iter(_known))]
    return reading
