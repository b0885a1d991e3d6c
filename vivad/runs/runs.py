"""The executions that are not yet settled, and their processes."""

import time
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Any, NamedTuple

import structlog
from msgspec import Meta

from viva_supervisor import Process
from vivad.agents.catalog.files import Catalogs
from vivad.model.execution import Dispatch, Execution, Request
from vivad.model.record import stamp
from vivad.model.work import Task
from vivad.runs.steps import Steps
from vivad.store.settings import Setting
from vivad.store.store import Store
from vivad.system.background import Background
from vivad.system.component import component

log = structlog.get_logger()
GRACE = Setting(
    "stop_grace_seconds", Annotated[float, Meta(ge=0, le=600)], 5.0, "How long a stopped run has between TERM and KILL."
)


class Awaited(NamedTuple):
    id: str | None  # an execution or a task; None is all that the waiter handed out
    dispatch_id: str | None = None  # with a task: this request's run alone


@dataclass(eq=False)
class Run:
    execution: Execution  # the one copy that changes; change it with `Runs.update`
    process: Process
    adopted: bool = False
    awaiting: list[Awaited] = field(default_factory=list)  # one for each of its `wait` calls
    cost_usd: float | None = None  # so far, where its stream tells
    cut_short: bool = False  # it is no longer wanted, so neither its check nor a continuation follows
    check: Process | None = None


@component
class Runs:
    store: Store
    background: Background
    catalogs: Catalogs
    steps: Steps

    def __post_init__(self) -> None:
        self.live: dict[str, Run] = {}

    def current(self, execution: Execution) -> Execution:
        return self.live[execution.id].execution if execution.id in self.live else execution

    def latest(self, task_id: str) -> Execution | None:
        found = self.store[Execution].first("task_id = ? ORDER BY rowid DESC", task_id)
        return self.current(found) if found else None

    def recent(self, limit: int) -> list[Execution]:
        """The last to be settled."""
        return self.store[Execution].where("finished_at > '' AND +settled ORDER BY finished_at DESC LIMIT ?", limit)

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
        while earlier := self.store.value("SELECT continues FROM executions WHERE id = ?", chain[-1]):
            chain.append(earlier)
        return chain

    def update(self, execution: Execution, **changes: Any) -> None:
        self.store[Execution].update(self.current(execution), **changes)

    def begin(self, execution: Execution, process: Process, adopted: bool = False) -> None:
        """In the open transaction: a dispatch has become an execution."""
        execution.pid, execution.pid_start, execution.boot_id = process.identity
        execution.pgid = process.pgid
        self.store.after_commit(partial(self.watch, Run(execution, process, adopted)))
        self.record(execution)

    def record(self, execution: Execution) -> None:
        store = self.store
        store[Execution].insert(execution)
        store[Dispatch].delete(execution.dispatch_id)
        task = store[Task].get(execution.task_id)
        if task.work_location is None or execution.work_location.mode == "write":
            store[Task].update(task, work_location=execution.work_location)
        facts = ("role", "engine", "tool", "work_location", "request", "authority", "sandbox", "pid", "continues")
        self.store.journal.append("execution.started", execution, **{name: getattr(execution, name) for name in facts})
        for started in self.steps.started:
            started(execution)

    def watch(self, run: Run) -> None:
        self.live[run.execution.id] = run
        for watch in self.steps.watch:
            try:
                watch(run)
            except Exception:  # Whatever else is wrong, the run's end must be recorded.
                log.exception("run.unwatched", execution=run.execution.id)
        if run.execution.status == "stopped":  # The last daemon may have died before it sent the signal.
            self._signal(run)

    def stop(self, run: Run, reason: str | None = None, detail: str | None = None, lingered: bool = False) -> None:
        """In the open transaction. The signal follows the commit. A run that has ended keeps its own result."""
        execution, store = run.execution, self.store
        if on_purpose := reason is None and not lingered:
            store.after_commit(partial(setattr, run, "cut_short", True))
        if execution.status == "running" and run.process.alive:
            by = store.actor.id
            changes = {"failure_reason": reason, "detail": detail, "lingered": lingered, "stopped_by": by}
            self.update(execution, status="stopped", finished_at=stamp(), **changes)
            self.store.journal.append("execution.stopped", execution, reason=reason, detail=detail)
            store.after_commit(partial(self._signal, run))
            for stopped in self.steps.stopped:
                stopped(execution)
        elif on_purpose:
            store.after_commit(partial(self._signal, run))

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

    def _signal(self, run: Run) -> None:
        worker = self.catalogs.current().workers.get(run.execution.tool)
        at_once = worker and worker.kill_at_once and run.execution.reader and not run.check
        self.background.spawn((run.check or run.process).stop(0 if at_once else self.store.settings[GRACE]))
