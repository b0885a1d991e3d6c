"""A run or a check of the first machine's, as this machine holds it. Its folder is the truth, across restarts."""

import asyncio
import os
import time
from contextlib import suppress

import msgspec
from msgspec import Struct

from vivad.pool.files import load
from vivad.pool.messages import PIECE, Limit, Limits, Order, Report
from vivad.runner.runner import OUTPUT, Process
from vivad.runs.secrets import without
from vivad.system.private import replace_privately

ORDER, INTENT, REPORT = "order.json", "intent.json", "report.json"
_ANSWER = 5.0  # seconds for the first machine to say that a run was in `wait`, before a limit ends it


class Intent(Struct):
    """On disk before the launcher starts. The claim file tells the rest, unless the power has gone since."""

    boot: str
    at: float  # monotonic
    waited: float = 0
    limit: Limit | None = None  # on disk before the signal is sent


class Job:
    def __init__(self, order: Order) -> None:
        self.order, self.folder = order, order.execution.folder
        self.place = self.folder / "check" if isinstance(order.work, str) else self.folder  # the launcher's folder
        self.intent, self.report = load(self.folder / INTENT, Intent), load(self.folder / REPORT, Report)
        self.process: Process | None = None
        self.life: asyncio.Task[None] | None = None
        self.grace: float | None = None  # once it is to stop
        self.waited = self.intent.waited if self.intent else 0.0
        self.news, self.asked = asyncio.Event(), asyncio.Event()
        self._limits_moved = asyncio.Event()

    def save(self, name: str, value: Struct) -> None:
        replace_privately(self.folder / name, msgspec.json.encode(value))

    def tell(self) -> None:
        self.news.set()
        self.news.clear()

    def hold_to(self, limits: Limits) -> None:
        self.order.limits = limits
        self._limits_moved.set()
        with suppress(OSError):
            self.save(ORDER, self.order)

    def worked(self) -> float:
        assert self.intent
        return time.monotonic() - self.intent.at - self.waited

    def output(self, offset: int, secrets: list[bytes]) -> tuple[bytes, bool]:
        """A piece from there on, without this machine's secrets, and whether it is the last.

        A line that is still being written is kept back, since it may end in half a secret.
        """
        margin, ended = max(map(len, secrets), default=0), self.report is not None
        before = min(offset, margin)
        try:
            with open(self.place / OUTPUT, "rb", buffering=0) as log:
                data = os.pread(log.fileno(), before + PIECE + margin + 1, offset - before)
        except FileNotFoundError:
            return b"", ended
        data = without(secrets, data)[before:]
        if len(data) > PIECE + (0 if ended else margin):
            return data[:PIECE], False
        return (data[: data.rfind(b"\n", 0, PIECE) + 1] if secrets and not ended else data), ended

    async def keep_time(self, process: Process) -> None:
        """Ends the run at its limits, whether or not the first machine is in reach."""
        assert self.intent
        heard, order = self.worked(), self.order

        def hear() -> None:
            nonlocal heard
            heard = self.worked()

        def left() -> float:
            return min(order.limits.timeout, heard + order.limits.stall) - self.worked()

        process.on_output(hear)
        while True:
            if left() <= 0:
                await self._ask_again()
                if left() <= 0:
                    break
            self._limits_moved.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._limits_moved.wait(), max(left(), 0.1))
        if process.alive and self.grace is None:
            self.intent.limit = self.intent.limit or ("timeout" if self.worked() >= order.limits.timeout else "stall")
            with suppress(OSError):
                self.save(INTENT, self.intent)
            await process.stop(order.limits.grace)

    async def _ask_again(self) -> None:
        self.asked.clear()
        self.tell()
        with suppress(TimeoutError):
            await asyncio.wait_for(self.asked.wait(), _ANSWER)
