"""Keeps the machine from idle sleep while runs are active or a firing is near. The lid and Sleep still work."""

import asyncio
import time
from subprocess import DEVNULL, PIPE

import structlog

from viva_supervisor.platform import Platform
from vivad.model.moments import parse_duration
from vivad.model.record import seconds_of
from vivad.model.settings import AWAKE_BEFORE, KEEP_AWAKE
from vivad.runs.queue import Queue
from vivad.runs.runs import Runs
from vivad.schedule import queries
from vivad.store.store import Store
from vivad.system.alarms import Alarms
from vivad.system.background import Background
from vivad.system.component import component

# The hold outlasts the last run by this long, so that a draining queue needs one inhibitor and not one for each run.
LINGER = 3.0
_ALARM = "awake"


@component
class Awake:
    store: Store
    background: Background
    queue: Queue
    runs: Runs
    alarms: Alarms
    platform: Platform

    def __post_init__(self) -> None:
        macos, inhibit = self.platform.macos, ("systemd-inhibit", "--what=idle", "--who=Viva")
        # -s holds only on mains power. Unlike -i, it also holds a Mac that has woken with its screen off.
        self._working = _Hold(self.background, ("caffeinate", "-i", "-s") if macos else (*inhibit, "--why=Agents work"))
        self._waiting = _Hold(self.background, ("caffeinate", "-s") if macos else (*inhibit, "--why=Work is due soon"))

    def follow(self) -> None:
        self._working.set(bool(self.store.settings[KEEP_AWAKE] and (self.runs.live or self.queue.other_work)))

    def follow_schedules(self) -> None:
        before = self.store.settings[AWAKE_BEFORE]
        self.alarms.clear(_ALARM)
        near = False
        if before and (soonest := queries.soonest(self.store, 1)) and soonest[0].next_at:
            begins = seconds_of(soonest[0].next_at) - parse_duration(before)
            if not (near := begins <= time.time()):
                self.alarms.set(_ALARM, begins, self.follow_schedules)
        self._waiting.set(near)


class _Hold:
    def __init__(self, background: Background, inhibitor: tuple[str, ...]) -> None:
        self._background, self._inhibitor = background, inhibitor
        self._holding: asyncio.Task[None] | None = None
        self._release: asyncio.TimerHandle | None = None

    def set(self, wanted: bool) -> None:
        if wanted:
            if self._release:
                self._release.cancel()
                self._release = None
            self._holding = self._holding or self._background.spawn(self._hold())
        elif self._holding and not self._release:
            self._release = asyncio.get_running_loop().call_later(LINGER, self._let_go)

    def _let_go(self) -> None:
        if self._holding:
            self._holding.cancel()
        self._release = self._holding = None

    async def _hold(self) -> None:
        """It holds for as long as its command runs, and `cat` ends with its stdin: a killed daemon leaves no hold."""
        try:
            inhibitor = await asyncio.create_subprocess_exec(
                *self._inhibitor, "cat", stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL
            )
        except OSError as error:
            structlog.get_logger().debug("sleep.not_inhibited", cause=str(error))
            return
        assert inhibitor.stdin
        try:
            # A server with no login manager refuses, and does not sleep either.
            structlog.get_logger().debug("sleep.not_inhibited", exit_code=await inhibitor.wait())
        finally:
            inhibitor.stdin.close()
