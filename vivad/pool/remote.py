"""A run or a check on another machine, as a process of this one. It is alive until its whole result has arrived."""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
import structlog
from msgspec.structs import replace

from viva_proxy.policy import REFUSED
from vivad.model.allowed import RECORD
from vivad.model.errors import VivaError, is_shortage
from vivad.model.execution import Execution
from vivad.model.language import english
from vivad.model.record import seconds_of
from vivad.pool.files import load
from vivad.pool.line import Line
from vivad.pool.link import Link
from vivad.pool.members import Membership
from vivad.pool.messages import Follow, Forget, Limits, Progress, Report
from vivad.pool.transfer import Sent, bring_back, bring_strays
from vivad.runner.runner import OUTPUT, Ending, OutOfReach
from vivad.system.private import replace_privately

SENT, REPORT = "sent.json", "report.json"  # in its folder: the other machine has the job; its result is here
_REFUSALS = 5  # of its machine's daemon, in a row


@dataclass
class RemoteJob:
    id: str
    execution: Execution  # the run itself, or the one whose work is checked
    folder: Path
    output_limit: int
    send: Callable[[Link, Line], Awaitable[list[Sent]]] | None = None  # a run is sent before its launch is on record
    ending: Callable[[Report], Awaitable[None]] | None = None  # called while it still counts as alive
    limits: Callable[[], Limits] | None = None  # a run's follow the settings; a check keeps those that it began with


def record_sent(folder: Path, sent: list[Sent]) -> None:
    replace_privately(folder / SENT, msgspec.json.encode(sent))


class RemoteProcess:
    def __init__(self, job: RemoteJob, membership: Membership) -> None:
        self.job, self._membership, self._machine = job, membership, str(job.execution.machine)
        self.report = load(job.folder / REPORT, Report)
        self._dropped = 0  # bytes of output past the limit
        self._grace: float | None = None
        self._listeners: list[Callable[[], None]] = []
        self._wanted = asyncio.Event()  # set to ask anew
        self._given_up: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._ended = asyncio.Event()
        if self.report:
            self._ended.set()
        else:
            membership.background.spawn(self._see_out())

    @property
    def alive(self) -> bool:
        return not self._ended.is_set()

    async def wait(self) -> Ending:
        await self._ended.wait()
        assert self.report
        return Ending(self.report.exit_code, self.report.at, self.report.overflowed)

    async def stop(self, grace: float) -> None:
        """It is delivered when the machine is in reach."""
        self._grace = grace
        self.ask_anew()
        await self._ended.wait()

    def ask_anew(self) -> None:
        self._wanted.set()

    def give_up(self) -> None:
        if not self._given_up.done():
            self._given_up.set_result(None)

    def on_output(self, callback: Callable[[], None]) -> None:
        self._listeners.append(callback)
        if self._size():
            asyncio.get_running_loop().call_soon(callback)

    async def pids(self) -> list[int]:
        return []

    def includes(self, pid: int) -> bool:
        return False

    async def _see_out(self) -> None:
        job, following = self.job, asyncio.create_task(self._follow_to_end())
        either: list[asyncio.Future[Report] | asyncio.Future[None]] = [following, self._given_up]
        try:
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        finally:
            following.cancel()
        await asyncio.wait([following])
        gone = f"(given up while {self._machine} was out of reach)"
        report = Report(conclusion="lost", tail=gone) if following.cancelled() else following.result()
        if job.ending:
            try:
                await job.ending(report)
            except Exception:  # Whatever else is wrong, its end must be recorded.
                structlog.get_logger().exception("pool.ending_failed", job=job.id)
        with suppress(OSError):  # Then the other machine keeps the job, for the next daemon to ask again.
            await asyncio.to_thread(self._keep, report)
            readers = [it.there.worktree for it in load(job.folder / SENT, list[Sent]) or () if not it.here.worktree]
            worktrees, received = [_from_root(str(it)) for it in readers], bool(report.snapshots) and not report.problem
            self._membership.tell(self._machine, Forget([job.id], worktrees, received))
        self.report = report
        self._ended.set()

    async def _follow_to_end(self) -> Report:
        refusals = 0
        while True:
            try:
                return await self._follow(*await self._membership.reached(self._machine))
            except OutOfReach:
                refusals = 0
            except Exception as error:
                refusals += not is_shortage(error)
                if refusals >= _REFUSALS or (self.job.send and not is_shortage(error) and self._unsent()):
                    if not isinstance(error, VivaError | OSError):
                        structlog.get_logger().exception("pool.job_failed", job=self.job.id)
                    return Report(conclusion="failed", problem=str(error))
                await asyncio.sleep(1)

    def _unsent(self) -> bool:
        return not (self.job.folder / SENT).exists()

    async def _follow(self, link: Link, line: Line) -> Report:
        job = self.job
        if job.send and self._unsent():
            job.folder.mkdir(parents=True, exist_ok=True)
            await asyncio.to_thread(record_sent, job.folder, await job.send(link, line))
        while (progress := await self._ask(line)).known and progress.report is None:
            await asyncio.sleep(0 if progress.output else 0.01)
        if (report := progress.report) is None:
            return Report(conclusion="lost", tail=f"({self._machine} no longer knows it)")
        now, began = time.time(), seconds_of(job.execution.started_at)
        report.at = report.at and min(max(now - (progress.now - report.at), began), now)  # by this machine's clock
        report.overflowed |= self._dropped > 0
        if job.execution.writes and not (report.problem and not report.snapshots):
            try:
                checkouts = load(job.folder / SENT, list[Sent]) or ()
                for sent, result, strays in zip(checkouts, report.snapshots, report.strays, strict=True):
                    await bring_strays(link, line, sent, strays)
                    await bring_back(link, line, job.id, sent, result)
            except (VivaError, ValueError) as error:
                if is_shortage(error):
                    raise
                return replace(report, snapshots=[], problem=english(f"its work could not be brought here: {error}"))
        return report

    async def _ask(self, line: Line) -> Progress:
        execution, size = self.job.execution, self._size()
        waiting = time.monotonic() - execution.waiting_since if execution.waiting_since else 0
        waited = execution.waited + waiting if self.job.id == execution.id else 0
        self._wanted.clear()
        limits = self.job.limits() if self.job.limits else None
        follow = Follow(self.job.id, size + self._dropped, waited, 0 if self._dropped else self._grace, limits)
        asking = asyncio.create_task(line.ask(follow, Progress))
        wanted = asyncio.create_task(self._wanted.wait())
        try:
            await asyncio.wait([asking, wanted], return_when=asyncio.FIRST_COMPLETED)
        finally:
            wanted.cancel()
            asking.cancel()
        if not asking.done():
            return Progress()
        if (progress := asking.result()).output:
            kept = progress.output[: 0 if self._dropped else max(self.job.output_limit - size, 0)]
            with open(self.job.folder / OUTPUT, "ab") as log:
                log.write(kept)
            self._dropped += len(progress.output) - len(kept)
            for listener in self._listeners:
                listener()
        return progress

    def _size(self) -> int:
        try:
            return os.stat(self.job.folder / OUTPUT).st_size
        except FileNotFoundError:
            return 0

    def _keep(self, report: Report) -> None:
        folder = self.job.folder
        folder.mkdir(parents=True, exist_ok=True)
        with open(folder / OUTPUT, "ab") as log:
            os.fsync(log.fileno())
        if report.refused_hosts:
            (folder / REFUSED).write_text("".join(f"{host}\n" for host in report.refused_hosts))
        for name, text in report.login.items():
            (folder / name).write_text(text)
        if report.allowed:
            (folder / RECORD).write_bytes(msgspec.json.encode(report.allowed))
        replace_privately(folder / REPORT, msgspec.json.encode(replace(report, allowed=None)))


def _from_root(worktree: str) -> str:
    return "/".join(Path(worktree).parts[-3:])
