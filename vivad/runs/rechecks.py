"""A task's check, run again at the owner's request with no agent: in its worktree, and with its last run's access."""

import asyncio
from functools import partial

import structlog
from msgspec.structs import replace

from vivad.model.check import Check
from vivad.model.errors import VivaError
from vivad.model.execution import Dispatch, Execution
from vivad.model.language import english
from vivad.model.work import Task
from vivad.runner.runner import Process, RunnerFor, workplace_of
from vivad.runner.shell_step import ShellResult
from vivad.runs.checks import Checks
from vivad.runs.queue import Queue
from vivad.runs.steps import Steps
from vivad.store.checks import unfinished_rechecks
from vivad.store.store import Store
from vivad.system.background import Background
from vivad.system.component import component
from vivad.worktrees.candidates import set_residue_aside


@component
class Rechecks:
    store: Store
    background: Background
    steps: Steps
    runner_for: RunnerFor
    checks: Checks
    queue: Queue

    def __post_init__(self) -> None:
        self._live: dict[str, Check] = {}  # by task
        self._processes: dict[str, Process] = {}
        self._stopped: set[str] = set()

    def add(self, writer: Execution, command: str, commit: str | None) -> Check:
        """In the open transaction. `writer` is the run whose work it is about."""
        if closed := self.runner_for(writer.spec).why_closed():
            hint = "Try again once it is back. See `vivactl pool status`."
            raise VivaError("UNAVAILABLE", f"its check runs where its work was done, and {closed}", hint)
        task = self.store[Task].get(writer.task_id)
        check = self.checks.add(task, command, commit, writer.folder / f"check-{self.store.journal.last}")
        self.store[Check].update(check, purpose="again", repeats=writer.id)
        self.store.after_commit(partial(self._begin, check))
        return check

    def take_up(self) -> None:
        for check in unfinished_rechecks(self.store[Check]):
            self._begin(check)

    def why_wait(self, dispatch: Dispatch) -> str | None:
        return english("its check is running") if dispatch.task_id in self._live else None

    def is_running(self, task_id: str | None = None) -> bool:
        return task_id in self._live if task_id else bool(self._live)

    async def stop(self, task_id: str | None) -> None:
        """One task's, or all."""
        stopping = [check for check in self._live.values() if task_id in (None, check.task_id)]
        self._stopped |= {check.id for check in stopping}
        await asyncio.gather(*(self._processes[it.id].stop(2) for it in stopping if it.id in self._processes))
        await self.store.until(lambda: all(check.result for check in stopping))

    def _begin(self, check: Check) -> None:
        self._live[check.task_id] = check
        self.queue.take_slot()
        self.background.spawn(self._see_out(check))

    async def _see_out(self, check: Check) -> None:
        writer = self.store[Execution].get(check.repeats or "")
        runner, place = self.runner_for(writer.spec), workplace_of(writer)
        try:
            ran = await self.checks.run(check, runner, place, partial(self._attach, check))
            await runner.clear_after_check(writer.evidence)
            await set_residue_aside(self.store, writer)
        except (VivaError, OSError) as error:
            structlog.get_logger().warning("check.not_run", check=check.id, cause=str(error))
            ran = ShellResult("lost", None, check.folder, english(f"The check could not be run: {error}"))
        ran = replace(ran, conclusion="stopped") if check.id in self._stopped else ran
        await self.store.persist(partial(self._record, check, ran))

    def _attach(self, check: Check, process: Process) -> None:
        self._processes[check.id] = process
        if check.id in self._stopped:
            self.background.spawn(process.stop(2))

    def _record(self, check: Check, ran: ShellResult) -> None:
        task = self.store[Task].get(check.task_id)
        self.checks.record(check, ran, task)
        writer = self.store[Execution].get(check.repeats or "")
        if ran.passed and writer.failed_only_its_check:
            self.store.notices.clear(writer.id)
        self.store.after_commit(partial(self._end, check))
        for rechecked in self.steps.rechecked:
            rechecked(task)

    def _end(self, check: Check) -> None:
        del self._live[check.task_id]
        self._processes.pop(check.id, None)
        self._stopped.discard(check.id)
        self.queue.give_slot_back()
