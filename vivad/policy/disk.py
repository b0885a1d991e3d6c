"""Keeps the disk from filling: the queue waits for room, and old logs go."""

import asyncio
import contextlib
import os
import shutil
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from vivad.git.layout import remove_tree
from vivad.model.execution import Dispatch
from vivad.model.home import Home
from vivad.model.language import english
from vivad.model.moments import parse_duration
from vivad.model.notice import NextStep
from vivad.model.record import stamp
from vivad.model.settings import LOG_RETENTION, MIN_FREE
from vivad.policy import queries
from vivad.protocol.events import LogsExpired
from vivad.runs.queue import Queue
from vivad.store.store import Store
from vivad.system.alarms import Alarms
from vivad.system.background import Background
from vivad.system.component import component

_LOOK_AGAIN = 5
_SWEEP_EVERY = 86_400
_AT_A_TIME = 500
_Older = Callable[[Store, str, list[str]], list[str]]


@component
class DiskGuard:
    store: Store
    home: Home
    alarms: Alarms
    queue: Queue

    def __post_init__(self) -> None:
        self._full: bool | None = None  # not known at start, when an earlier daemon's notice may stand

    def why_wait(self, _: Dispatch) -> str | None:
        if self._look():
            return english(
                f"the disk is nearly full (less than min_free_mb, {self.store.settings[MIN_FREE]} MiB, is free)"
            )
        return None

    def _look(self) -> bool:
        folder = self.home.worktrees if self.home.worktrees.exists() else self.home.path
        full = shutil.disk_usage(folder).free < self.store.settings[MIN_FREE] << 20
        if full != self._full:
            self._full = full
            self.store.persist_soon(partial(self._tell, full))
            if full:
                self._watch()
        return full

    def _watch(self) -> None:
        """Nothing tells of freed space, so while the disk is full it is looked at."""
        if self._look():
            self.alarms.set("disk", time.time() + _LOOK_AGAIN, self._watch)
        else:
            self.queue.wake()

    def _tell(self, full: bool) -> None:
        if full:
            self.store.notices.post(
                "disk", "disk", english("The disk is nearly full, so the queue waits."), NextStep("free_disk")
            )
        else:
            self.store.notices.clear("disk")


@component
class Retention:
    store: Store
    home: Home
    background: Background
    alarms: Alarms

    def __post_init__(self) -> None:
        self._sweeping = asyncio.Lock()
        self._applied: str | None = None

    def follow_setting(self) -> None:
        if self.store.settings[LOG_RETENTION] != self._applied:
            self._applied = self.store.settings[LOG_RETENTION]
            self.background.spawn(self.sweep())

    async def sweep(self) -> None:
        kept_for = self.store.settings[LOG_RETENTION]
        if kept_for is None:
            return
        seconds = parse_duration(kept_for)
        self.alarms.set("retention", time.time() + min(max(seconds, 1), _SWEEP_EVERY), self._sweep_soon)
        before = stamp(max(time.time() - seconds, 0))
        async with self._sweeping:
            logs = await self._expire(self.home.runs, queries.runs_ended, before, remove_tree)
            # A scratch folder may hold the only copy of a task's work, so only an empty one goes.
            await self._expire(self.home.scratch, queries.tasks_closed, before, os.rmdir)
            await self._expire(self.home.payloads, queries.firings_closed, before, remove_tree)
            await self._expire(self.home.attachments, queries.attachments_unused, before, partial(_remove_old, before))
        if logs:
            await self.store.persist(partial(self.store.journal.append, LogsExpired(logs)))

    def _sweep_soon(self) -> None:
        self.background.spawn(self.sweep())

    async def _expire(self, folder: Path, old: _Older, before: str, remove: Callable[[Path], None]) -> int:
        """It starts from the folders that exist, so its cost does not grow with history."""
        names, removed = await asyncio.to_thread(os.listdir, folder) if folder.exists() else [], 0
        for start in range(0, len(names), _AT_A_TIME):
            for id in old(self.store, before, names[start:][:_AT_A_TIME]):
                with contextlib.suppress(OSError):
                    await asyncio.to_thread(remove, folder / id)
                    removed += 1
            await asyncio.sleep(0)
        return removed


def _remove_old(before: str, path: Path) -> None:
    """A file that was attached a moment ago may be on no task's record yet."""
    if stamp(path.stat().st_mtime) < before:
        remove_tree(path)
