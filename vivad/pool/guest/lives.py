"""A guest job from its start to its report, with this machine's own runner, sandbox, logins and limits."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

import structlog
from msgspec.structs import replace

from viva_proxy.policy import REFUSED, recorded
from viva_supervisor import boot_id
from viva_supervisor.claim import CLAIM
from vivad.agents.catalog.files import Catalogs
from vivad.agents.catalog.records import Engine, Worker
from vivad.agents.workers.order import cli_home
from vivad.git.layout import remove_tree
from vivad.model.allowed import RECORD, SandboxView
from vivad.model.check import Check
from vivad.model.errors import VivaError, is_shortage
from vivad.policy.login_record import note_login, noted_login
from vivad.pool.differences import folder_with_files
from vivad.pool.doors import Door, door_of_run
from vivad.pool.files import load
from vivad.pool.guest.copies import Copies
from vivad.pool.guest.job import INTENT, REPORT, Intent, Job
from vivad.pool.messages import Agent, Order, Report
from vivad.runner.local import LocalRunner
from vivad.runner.memory import MemoryWatch, Usage
from vivad.runner.runner import OUTPUT, Launch, Process, workplace_of
from vivad.runs.logins import Logins
from vivad.runs.queue import Queue
from vivad.runs.run import Run
from vivad.runs.secrets import RunSecrets, strike_out
from vivad.store.store import Store
from vivad.system.background import Background
from vivad.system.component import component

T = TypeVar("T")


@component
class Lives:
    store: Store
    background: Background
    catalogs: Catalogs
    copies: Copies
    logins: Logins
    memory_watch: MemoryWatch
    queue: Queue
    run_secrets: RunSecrets
    runner: LocalRunner

    def __post_init__(self) -> None:
        self.door = ""  # the socket that now leads to the first machine
        self._doors: set[Door] = set()  # those of the runs
        self.usage: dict[str, Usage] = {}
        self.slots_taken = 0

    def lead_to(self, door: str) -> None:
        """sshd may hold a dead connection for hours, so whoever waits on it is hung up on, and asks again."""
        self.door = door
        for each in self._doors:
            each.hang_up()

    def engine_for(self, order: Order) -> tuple[Worker, Engine]:
        execution, catalog = order.execution, self.catalogs.current()
        engine = catalog.engine(execution.engine.id)
        if (engine.tool, engine.model) != (execution.tool, execution.engine.model):
            raise VivaError("CONFLICT", f"its engine {engine.id} is another", "Give it one definition on both.")
        return catalog.worker(engine.tool), engine

    async def see_out(self, job: Job) -> None:
        """It starts the job if that has certainly never started, and otherwise takes it up."""
        self.slots_taken += 1
        self.queue.take_slot()
        try:
            report = await self._report(job)
            await _despite_shortage(partial(asyncio.to_thread, job.save, REPORT, report))
            job.report = report
            job.tell()
        finally:
            self.slots_taken -= 1
            self.queue.give_slot_back()

    async def _report(self, job: Job) -> Report:
        order = job.order
        try:
            work = order.work
            report = await (self._check(job, work) if isinstance(work, str) else self._run(job, work))
        except Exception as error:
            report = Report(127, time.time(), conclusion="failed", problem=f"it could not start: {_cause(error)}")
        try:
            pairs = zip(order.execution.checkouts, order.sources, strict=True)
            run = order.id if isinstance(order.work, Agent) else None
            for checkout, source in pairs if order.execution.writes else ():
                taking = partial(self.copies.result, checkout, source, run)
                snapshot, note, strays, problem = await _despite_shortage(taking)
                report.snapshots.append(snapshot)
                report.notes.append(note and note[:2000])
                report.strays.append(strays)
                report.problem = report.problem or (problem and problem[:2000])
        except Exception as error:
            report.snapshots, report.notes, report.problem = [], [], report.problem or _cause(error)
        return report

    async def _run(self, job: Job, agent: Agent) -> Report:
        execution = job.order.execution
        with ExitStack() as stack:
            door = door_of_run(execution.socket, execution.id, lambda: self.door)
            stack.callback((await _despite_shortage(door.open)).close)
            self._doors.add(door)
            stack.callback(self._doors.discard, door)
            adopted = job.intent is not None
            process = await _despite_shortage(partial(self._process, job, partial(self._start_run, job, agent)))
            if process is None:
                return Report()
            run = Run(execution, process, adopted)
            with suppress(VivaError, OSError):  # It has started, and must be seen out whatever else is wrong.
                self.logins.relay(run)
                self.run_secrets.relearn(run)
            process.on_output(job.tell)
            usage = self.usage[execution.id] = self.memory_watch.watch(
                process, job.folder, execution.options.memory, lambda _: self.background.spawn(process.stop(0))
            )
            stack.callback(self.usage.pop, execution.id)
            stack.callback(self.background.spawn(job.keep_time(process)).cancel)
            ending = await process.wait()
        for step in (self.logins.put_away, self.run_secrets.learn_refreshed):
            with suppress(VivaError, OSError):
                await step(run)
        await _despite_shortage(partial(asyncio.to_thread, strike_out, job.folder / OUTPUT, tuple(self.store.secrets)))
        assert job.intent
        report = Report(*ending, job.intent.limit, usage.finish(), usage.peak, recorded(job.folder, REFUSED))
        left_in = [] if execution.checkouts else folder_with_files(execution)
        allowed, login = load(job.folder / RECORD, SandboxView), noted_login(job.folder)
        return replace(report, allowed=allowed, lacking=job.order.lacking, left_in=left_in, login=login)

    async def _start_run(self, job: Job, agent: Agent) -> Process:
        worker, engine = self.engine_for(job.order)
        await self.logins.await_turn(worker, engine)
        if job.order.execution.reader:
            await asyncio.to_thread(note_login, job.folder, worker, engine, self.runner.environ)
        remove_tree(cli_home(job.order.execution.files))  # of a start that was cut short
        readable, skills = list(map(Path, agent.readable)), list(map(Path, agent.skills))
        told = Path(agent.brief), Path(agent.prompt), agent.resume
        limits = agent.max_cost, job.order.limits.output
        start = await self.runner.prepare(Launch(job.order.execution, worker, engine, *told, readable, skills, *limits))
        await _intend(job)
        return (await start())[1]

    async def _check(self, job: Job, command: str) -> Report:
        execution, timeout = job.order.execution, job.order.limits.timeout
        check = Check(
            id=job.order.id,
            task_id=execution.task_id,
            command=command,
            output_path=str(job.place / OUTPUT),
            started_at=execution.started_at,
            deadline=None,
            clock_skew=0,
        )

        async def start() -> Process:
            await _intend(job)
            return await self.runner.start_check(check, workplace_of(execution))

        if (process := await _despite_shortage(partial(self._process, job, start))) is None:
            return Report(conclusion="lost", tail="(cut off with no result, as by a reboot)")
        self.runner.sandboxes.passed_values.read(execution.spec.passed)  # so that its secrets are known
        process.on_output(job.tell)
        ran = await self.runner.see_check_out(check, process, timeout, timeout - job.worked(), execution.options.memory)
        return Report(
            ran.exit_code, refused_hosts=ran.refused_hosts, conclusion=ran.conclusion, tail=ran.tail[-10_000:]
        )

    async def _process(self, job: Job, start: Callable[[], Awaitable[Process]]) -> Process | None:
        """None: it is no longer wanted, or nothing tells whether it ran, and starting it could repeat it."""
        if job.intent:
            job.process = self.runner.supervisor.adopt(job.place, None)
        if job.process is None:
            if job.grace is not None or (job.intent and job.intent.boot != boot_id()):
                return None
            (job.place / CLAIM).unlink(missing_ok=True)
            job.process = await start()
        if job.grace is not None:
            self.background.spawn(job.process.stop(job.grace))
        return job.process


async def _intend(job: Job) -> None:
    intent = Intent(boot_id(), time.monotonic())
    await asyncio.to_thread(job.save, INTENT, intent)
    job.intent = intent


async def _despite_shortage(step: Callable[[], Awaitable[T]]) -> T:
    while True:
        try:
            return await step()
        except Exception as error:
            if not is_shortage(error):
                raise
        await asyncio.sleep(1)


def _cause(error: Exception) -> str:
    if not isinstance(error, VivaError | OSError):
        structlog.get_logger().error("guest.failed", exc_info=error)
    return str(error)[:2000]
