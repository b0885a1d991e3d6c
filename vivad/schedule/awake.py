"""Keeps the machine from idle sleep while runs are active. Closing the lid or choosing Sleep still works."""

import asyncio
import sys
from subprocess import DEVNULL, PIPE

import psutil
import structlog

from vivad.model.settings import KEEP_AWAKE
from vivad.runs.queue import Queue
from vivad.runs.runs import Runs
from vivad.store.store import Store
from vivad.system.background import Background
from vivad.system.component import component

# The hold outlasts the last run by this long, so that a draining queue needs one inhibitor and not one for each run.
LINGER = 3.0
# Each holds for as long as its command runs, and `cat` ends with its stdin: a killed daemon leaves no hold behind.
INHIBITOR = (
    ("caffeinate", "-i", "cat")
    if sys.platform == "darwin"
    else ("systemd-inhibit", "--what=idle", "--who=Viva", "--why=Agents are working", "cat")
)


@component
class Awake:
    store: Store
    background: Background
    queue: Queue
    runs: Runs

    def __post_init__(self) -> None:
        self._holding: asyncio.Task[None] | None = None
        self._release: asyncio.TimerHandle | None = None

    def follow(self) -> None:
        if self.store.settings[KEEP_AWAKE] and (self.runs.live or self.queue.other_work):
            if self._release:
                self._release.cancel()
                self._release = None
            self._holding = self._holding or self.background.spawn(_hold())
        elif self._holding and not self._release:
            self._release = asyncio.get_running_loop().call_later(LINGER, self._let_go)

    def _let_go(self) -> None:
        if self._holding:
            self._holding.cancel()
        self._release = self._holding = None


async def _hold() -> None:
    try:
        inhibitor = await asyncio.create_subprocess_exec(*INHIBITOR, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL)
    except OSError as error:
        structlog.get_logger().debug("sleep.not_inhibited", cause=str(error))
        return
    assert inhibitor.stdin
    try:
        # A server with no login manager refuses, and does not sleep either.
        structlog.get_logger().debug("sleep.not_inhibited", exit_code=await inhibitor.wait())
    finally:
        inhibitor.stdin.close()


def is_laptop() -> bool:
    try:
        return psutil.sensors_battery() is not None
    except OSError:  # a container without /sys/class/power_supply
        return False
