"""Holds runs, checks and setup to their limits of memory and processes.

Nothing announces growth, so it is looked for. A look at the machine's totals is cheap, and the processes are counted
only when those have moved.
"""

import asyncio
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import psutil

from viva_supervisor.cgroup import Cgroup, delegated
from vivad.model.language import english
from vivad.model.memory import format_size, parse_size
from vivad.model.settings import MAX_PROCESSES, MEMORY
from vivad.runner.memory_use import memory_of
from vivad.runner.runner import Process
from vivad.store.store import Store
from vivad.system.background import Background
from vivad.system.component import component

FIRST_LOOK, QUICKEST, SLOWEST = 0.5, 0.1, 3.0  # seconds
GROWTH = 2 << 30  # bytes a second that a process can fill
STEP = 128 << 20  # the fall in free memory that is worth a count
FORKED = 1 << 20  # a fall that is too small for many new processes
THREADS = 8  # for each process: the kernel's limit counts those


class Ceiling(NamedTuple):
    """Another machine's settings, which hold for its work beside this one's."""

    memory: str | None
    processes: int


@dataclass(eq=False)
class Usage:
    process: Process
    folder: Path
    limit: int
    cgroup: Cgroup | None
    exceeded: Callable[[str], object]  # told once, with the cause
    now: int = 0
    peak: int = 0
    counted: bool = False
    cause: str | None = None

    def finish(self) -> str | None:
        """Once the process has ended: the limit that it passed, if any."""
        if self.cgroup:
            self.cause = self.cause or (self.over_memory if self.cgroup.killed() else None)
            self.cgroup.remove()
        return self.cause

    @property
    def over_memory(self) -> str:
        return english(f"It passed its limit of {format_size(self.limit)} of memory.")


@component
class MemoryWatch:
    store: Store
    background: Background

    def __post_init__(self) -> None:
        self.total = psutil.virtual_memory().total
        self.ceilings: dict[Path, Ceiling] = {}  # for all that has its folder in this one
        self._subtree = delegated()
        self._watched: list[Usage] = []
        self._news = asyncio.Event()
        self._loop: asyncio.Task[None] | None = None

    def limit(self, asked: str | None) -> int:
        return parse_size(asked or self.store.settings[MEMORY] or "100%", self.total)

    def watch(self, process: Process, folder: Path, asked: str | None, exceeded: Callable[[str], object]) -> Usage:
        cgroup = Cgroup(self._subtree, f"{zlib.crc32(bytes(folder)):x}") if self._subtree else None
        limit = min([self.limit(asked), *(self.limit(asked or it.memory) for it in self._ceilings_over(folder))])
        self._watched.append(usage := Usage(process, folder, limit, cgroup, exceeded))
        self._news.set()
        if self._loop is None or self._loop.done():
            self._loop = self.background.spawn(self._keep_watch())
        return usage

    def _ceilings_over(self, folder: Path) -> list[Ceiling]:
        return [ceiling for top, ceiling in self.ceilings.items() if folder.is_relative_to(top)]

    async def _keep_watch(self) -> None:
        most_free, processes, due, headroom = 0, 0, 0.0, 0
        while self._watched:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._news.wait(), min(max(headroom / GROWTH, QUICKEST), SLOWEST))
                self._news.clear()
                old = [each for each in self._watched if each.counted]
                await asyncio.sleep(min(max(headroom / GROWTH, QUICKEST), FIRST_LOOK) if old else FIRST_LOOK)
            self._watched = [each for each in self._watched if each.process.alive and not each.cause]
            with suppress(OSError):  # With no descriptor to spare, the next look does it.
                free = psutil.virtual_memory().available
                fall = most_free - free
                moved = fall > min(STEP, headroom / 2) or (fall > FORKED and len(psutil.pids()) > processes + 20)
                most_free = max(most_free, free)
                if moved or time.monotonic() > due or not all(each.counted for each in self._watched):
                    began, most_free, processes = time.monotonic(), free, len(psutil.pids())
                    await asyncio.gather(*map(self._count, self._watched))
                    # Memory that others free can hide growth, so there is a count now and then all the same.
                    slowly = 10_000 if self._headroom() > GROWTH else 20
                    due = time.monotonic() + slowly * (time.monotonic() - began)
            headroom = self._headroom()

    def _headroom(self) -> int:
        return min((each.limit - each.now for each in self._watched), default=0)

    async def _count(self, usage: Usage) -> None:
        pids = await usage.process.pids()
        most = min([self.store.settings[MAX_PROCESSES], *(it.processes for it in self._ceilings_over(usage.folder))])
        usage.now, usage.counted = await asyncio.to_thread(memory_of, pids, usage.limit), True
        usage.peak = max(usage.peak, usage.now)
        if usage.cgroup and usage.process.alive:
            await asyncio.to_thread(usage.cgroup.confine, pids, usage.limit, most * THREADS)
        if usage.now > usage.limit or (usage.cgroup and usage.cgroup.killed()):
            usage.cause = usage.over_memory
        elif len(pids) > most:
            usage.cause = english(f"It had over {most} processes, which is max_processes.")
        if usage.cause:
            usage.exceeded(usage.cause)
