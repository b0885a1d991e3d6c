"""The executions that are not yet settled, and their processes."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import structlog

from vivad.agents.catalog.files import Catalogs
from vivad.model.causes import FailureReason
from vivad.model.execution import Dispatch, Execution, Request, Stop
from vivad.model.life import Attached, Effect, Event, Exited, Started, StopAsked
from vivad.model.notice import NextStep
from vivad.model.record import stamp
from vivad.model.result import Failed, Lost
from vivad.model.settings import GRACE
from vivad.model.work import Task
from vivad.protocol.events import ExecutionAsked, ExecutionFinished, ExecutionStarted, ExecutionStopped
from vivad.runner.runner import Begun, Process
from vivad.runs import queries
from vivad.runs.checks import Checks
from vivad.runs.run import Awaited, Run
from vivad.runs.steps import Steps
from vivad.runs.transitions import note, transition
from vivad.store.store import Store
from vivad.system.background import Background
from vivad.system.component import component

log = structlog.get_logger()


@component
class Runs:
    store: Store
    background: Background
    catalogs: Catalogs
    steps: Steps
    checks: Checks

    def __post_init__(self) -> None:
        self.live: dict[str, Run] = {}

    def current(self, execution: Execution) -> Execution:
        return self.live[execution.id].execution if execution.id in self.live else execution

    def latest(self, task_id: str) -> Execution | None:
        found = queries.newest_of_task(self.store, task_id, 1)
        return self.current(found[0]) if found else None

    def recent(self, limit: int) -> list[Execution]:
        return queries.last_settled(self.store, limit)

    def of_task(self, task_id: str) -> list[Run]:
        return [run for run in self.live.values() if run.execution.task_id == task_id and not run.execution.settled]

    def askers(self, request: Request) -> list[str]:
        """The execution that made a request, the one that asked for that, and so on."""
        chain = []
        while request.kind == "worker":
            chain.append(request.id)
            request = self.store[Execution].get(request.id).request
        return chain

    def selves(self, execution: Execution) -> list[str]:
        """An execution and those that it continues. What they handed out is its own."""
        chain = [execution.id]
        while earlier := queries.predecessor(self.store, chain[-1]):
            chain.append(earlier)
        return chain

    def update(self, execution: Execution, **changes: Any) -> None:
        self.store[Execution].update(self.current(execution), **changes)

    def begin(self, execution: Execution, begun: Begun, adopted: bool = False) -> None:
        """In the open transaction: a dispatch has become an execution."""
        handle, process = begun
        self.store.after_commit(partial(self.watch, Run(execution, process, adopted)))
        self.apply(execution, Started(handle))

    def watch(self, run: Run) -> None:
        self.live[run.execution.id] = run
        for watch in self.steps.watch:
            try:
                watch(run)
            except Exception:  # Whatever else is wrong, the run's end must be recorded.
                log.exception("run.unwatched", execution=run.execution.id)
        self.attach(run)

    def attach(self, run: Run, check: Process | None = None) -> None:
        run.check = check
        if Effect.SIGNAL in note(run.execution, Attached()):
            self._signal(run.execution)

    def stop(
        self, run: Run, reason: FailureReason | None = None, detail: str | None = None, lingered: bool = False
    ) -> None:
        """In the open transaction. With no `reason`, and not `lingered`, it is a stop on request."""
        if not run.process.alive and run.execution.phase == "running":
            note(run.execution, Exited())
        stop = Stop(self.store.actor.id, reason, lingered, on_request=not (reason or lingered))
        self.apply(run.execution, StopAsked(stop, stamp(), detail))

    def apply(self, execution: Execution, event: Event) -> None:
        """In the open transaction: take an execution one step on."""
        for effect in transition(self.store, execution, event):
            match effect:
                case Effect.RECORD:
                    self._record(execution)
                case Effect.ANNOUNCE_STOP:
                    self._announce_stop(execution)
                case Effect.SIGNAL:
                    self.store.after_commit(partial(self._signal, execution))
                case Effect.CHECK:
                    started = next((each.head for each in execution.checkouts), None)
                    commit = next((each.commit or each.head for each in execution.evidence), started)
                    self.checks.add(execution, execution.options.check or "", commit, execution.folder / "check")
                case Effect.SETTLE:
                    self._settle(execution)

    def ask(self, execution: Execution, text: str) -> None:
        """In the open transaction: add to the run's questions for the owner."""
        question = "\n".join(filter(None, (execution.question, text)))
        self.update(execution, question=question, attention=list(dict.fromkeys([*execution.attention, "question"])))
        self.store.journal.append(ExecutionAsked(text), execution)
        self.store.notices.post(execution.id, "question", question, NextStep("answer", execution.id), execution)

    def begin_wait(self, run: Run, target: Awaited) -> None:
        if not run.execution.waiting_since:
            with self.store.transaction():
                self.update(run.execution, waiting_since=time.monotonic())
        run.awaiting.append(target)

    def end_wait(self, run: Run, target: Awaited) -> None:
        run.awaiting.remove(target)
        if not run.awaiting:
            with self.store.transaction():
                self.count_wait(run.execution)

    def count_wait(self, execution: Execution) -> None:
        """In the open transaction. The wait may have begun under the last daemon."""
        if since := execution.waiting_since:
            self.update(execution, waited=execution.waited + time.monotonic() - since, waiting_since=None)

    def _record(self, execution: Execution) -> None:
        store = self.store
        store[Execution].insert(execution)
        store[Dispatch].delete(execution.dispatch_id)
        task = store[Task].get(execution.task_id)
        if task.work_location is None or execution.work_location.mode == "write":
            store[Task].update(task, work_location=execution.work_location)
        self.store.journal.append(ExecutionStarted.of(execution), execution)
        for started in self.steps.started:
            started(execution)

    def _announce_stop(self, execution: Execution) -> None:
        self.store.journal.append(ExecutionStopped(reason=execution.failure_reason, detail=execution.detail), execution)
        for stopped in self.steps.stopped:
            stopped(execution)

    def _signal(self, execution: Execution) -> None:
        run, worker = self.live[execution.id], self.catalogs.current().workers.get(execution.tool)
        at_once = worker and worker.kill_at_once and execution.reader and not run.check
        at_once = at_once or execution.failure_reason == "out_of_memory"  # It may be growing still.
        self.background.spawn((run.check or run.process).stop(0 if at_once else self.store.settings[GRACE]))

    def _settle(self, execution: Execution) -> None:
        self.store.journal.append(ExecutionFinished.of(execution), execution)
        goes_on = any(self._despite_failure(follow, execution) for follow in self.steps.follow)
        if isinstance(execution.result, Failed | Lost) and not (goes_on or execution.question):  # whose notice stands
            text = f"{execution.verdict}. {execution.detail or ''}".strip()
            self.store.notices.post(execution.id, "failure", text, NextStep("why", execution.id), execution)
        self.store.after_commit(partial(self.live.pop, execution.id, None))
        for settled in self.steps.settled:
            self._despite_failure(settled, execution)

    def _despite_failure(self, step: Callable[[Execution], object], execution: Execution) -> object:
        try:
            with self.store.transaction():
                return step(execution)
        except Exception:  # The outcome itself must be recorded all the same.
            if not self.store.db.conn.in_transaction:  # A full disk undid all of it, so it is tried again.
                raise
            log.exception("run.aftermath_failed", execution=execution.id)
            return None
