"""The place where a run happens, when that is another machine of the pool."""

import asyncio
from functools import partial

from msgspec.structs import replace

from vivad.agents.outcome import Outcome
from vivad.model.check import Check
from vivad.model.errors import VivaError
from vivad.model.execution import Execution, Handle
from vivad.model.language import english
from vivad.model.places import Worktree
from vivad.model.redaction import redact
from vivad.model.work import Output
from vivad.pool.differences import differences
from vivad.pool.files import load
from vivad.pool.line import Line
from vivad.pool.link import Link
from vivad.pool.members import Membership
from vivad.pool.messages import Report
from vivad.pool.orders import Orders, limits_of
from vivad.pool.remote import REPORT, RemoteJob, RemoteProcess, record_sent
from vivad.pool.transfer import Sent, send
from vivad.runner.local import LocalRunner
from vivad.runner.runner import (
    OUTPUT,
    Begun,
    Ending,
    Gathered,
    Launch,
    OutOfReach,
    Process,
    ShellResult,
    Start,
    Workplace,
)
from vivad.runner.shell_step import OUTPUT_LIMIT
from vivad.runs.output_monitor import OutputMonitor
from vivad.runs.run import Run
from vivad.runs.runs import Runs
from vivad.runs.watchdog import Watchdog
from vivad.store.store import Store
from vivad.system.component import component


@component
class PoolRunner:
    """The task's worktree here is a mirror. Evidence is taken from it, and never from what the machine says."""

    store: Store
    local: LocalRunner
    membership: Membership
    orders: Orders
    output_monitor: OutputMonitor
    runs: Runs
    watchdog: Watchdog
    checks: dict[str, RemoteProcess]  # those under way, on all machines
    machine: str

    starts_at_once = True

    def sandbox(self) -> str:
        link = self.membership.links.get(self.machine)
        if not (link and link.capacity):
            raise OutOfReach
        return link.capacity.sandbox

    def why_closed(self) -> str | None:
        link = self.membership.links.get(self.machine)
        return (
            None
            if link and link.line
            else english(f"{self.machine} is {'out of reach' if link else 'not in the pool'}")
        )

    def unstarted(self) -> Handle:
        return Handle(f"pool:{self.machine}")

    async def prepare(self, launch: Launch) -> Start:
        execution, membership = launch.execution, self.membership
        if (link := membership.links.get(self.machine)) is None or (line := link.line) is None:
            raise OutOfReach
        membership.preparing[execution.dispatch_id] = execution
        try:
            order, files = await self.orders.for_run(launch, link.root)
            sent = await send(link, line, order, execution.checkouts, files)
            await asyncio.to_thread(record_sent, execution.folder, sent)
            if self.machine in membership.leaving or self.why_closed():
                raise OutOfReach
        except BaseException:
            membership.abandon(execution.dispatch_id)
            raise

        async def start() -> Begun:
            return self.recover(execution)

        return start

    def recover(self, execution: Execution) -> Begun:
        """Once its launch is on record it is that machine's, which starts it once, however often it is asked."""
        ending, limits = partial(self._end, execution), partial(limits_of, self.store, execution)
        job = RemoteJob(execution.id, execution, execution.folder, limits().output, ending=ending, limits=limits)
        return self.unstarted(), RemoteProcess(job, self.membership)

    async def gather(self, execution: Execution, worktrees: list[Worktree]) -> list[Gathered]:
        gathered, report = await self.local.gather(execution, worktrees), load(execution.folder / REPORT, Report)
        if not (
            report and report.snapshots
        ):  # The mirror shows nothing of it, which is not to say that it did nothing.
            unknown = english(f"Its work has not come from {self.machine}.")
            return [Gathered(replace(run, changed=None, note=unknown), whole) for run, whole in gathered]
        for index, (note, strays) in enumerate(zip(report.notes[: len(gathered)], report.strays, strict=False)):
            run, whole = gathered[index]
            if set(strays).intersection(run.elsewhere):  # They were kept before this machine looked.
                gathered[index] = Gathered(replace(run, changed=True), whole)
            if note := "; ".join(it for it in (note or "").split("; ") if it not in (run.note or "")):
                said = english(f"on {self.machine}, {redact(note, self.store.secrets):.500}")
                pair = (replace(it, note="; ".join(filter(None, (it.note, said)))) for it in gathered[index])
                gathered[index] = Gathered(*pair)
        return gathered

    async def start_check(self, check: Check, place: Workplace) -> Process:
        if self.machine not in self.membership.links:
            raise VivaError("UNAVAILABLE", str(self.why_closed()), "")
        return self._check(check)

    def recover_check(self, check: Check) -> Process | None:
        return self._check(check) if check.folder.exists() else None

    async def see_check_out(
        self, check: Check, process: Process, timeout: float, left: float, memory: str | None
    ) -> ShellResult:
        """Its machine keeps its time, so an hour out of reach fails no check."""
        try:
            await process.wait()
        finally:
            report = self.checks.pop(check.id).report
        assert report
        conclusion, tail = report.conclusion or "lost", report.tail
        if report.problem:
            conclusion, tail = "failed", f"{tail}\n({report.problem})".strip()
        tail = redact(tail, self.store.secrets)
        return ShellResult(conclusion, report.exit_code, check.folder / OUTPUT, tail, report.refused_hosts)

    async def clear_after_check(self, evidence: list[Output]) -> None:
        await self.local.clear_after_check(evidence)

    def _check(self, check: Check) -> RemoteProcess:
        execution = self.store[Execution].get(check.execution_id or check.repeats or "")

        async def send_check(link: Link, line: Line) -> list[Sent]:
            order = await self.orders.for_check(check, execution, link.root)
            return await send(link, line, order, execution.checkouts, ())

        job = RemoteJob(check.id, execution, check.folder, OUTPUT_LIMIT, send=send_check)
        process = self.checks[check.id] = RemoteProcess(job, self.membership)
        return process

    async def _end(self, execution: Execution, report: Report) -> None:
        """What its machine has ended it for goes on record as if this one had."""
        await self.store.until(lambda: execution.id in self.runs.live or execution.settled)
        run = self.runs.live[execution.id]
        if report.over_memory:
            await self.store.persist(partial(self.runs.stop, run, "out_of_memory", report.over_memory[:300]))
        elif report.limit:
            await self.output_monitor.read_now(run)  # It may only have lingered after a good result.
            await self.store.persist(partial(self.watchdog.ended_elsewhere, run, report.limit))


async def conclude(store: Store, run: Run, outcome: Outcome, ending: Ending) -> None:
    """Work that did not arrive is no success, whatever its exit code."""
    if isinstance(run.process, RemoteProcess) and (report := run.process.report):
        # One that was ended after its answer needs no exit code to count as a success.
        unseen = run.execution.lingered and run.execution.writes and not report.snapshots
        if problem := report.problem or (english("its work has not arrived") if unseen else None):
            outcome.failure_reason = outcome.failure_reason or "not_returned"
            outcome.detail = redact(english(f"It ran on {run.execution.machine}, and {problem:.2000}."), store.secrets)
        if said := differences(run.execution, report):
            outcome.detail = redact(" ".join(filter(None, (outcome.detail, *said))), store.secrets)
        if report.peak_memory > 0:
            await store.persist(partial(store[Execution].update, run.execution, peak_memory=report.peak_memory))
