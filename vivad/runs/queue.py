"""The durable queue, and the decision of what starts next."""

import asyncio
import bisect
import resource
from collections import Counter
from collections.abc import Iterable
from functools import partial
from itertools import chain, islice

import structlog

from vivad.model.check import Check
from vivad.model.errors import VivaError, is_shortage
from vivad.model.execution import Dispatch, Execution
from vivad.model.language import english
from vivad.model.life import Admitted, Dropped, Effect, Postponed
from vivad.model.notice import NextStep
from vivad.model.record import local_time, seconds_of, stamp
from vivad.model.result import Cancelled, Failed
from vivad.model.settings import MAX_RUNNING, PAUSED
from vivad.model.work import Task
from vivad.protocol.events import DispatchCancelled, DispatchFailed, DispatchPostponed, DispatchQueued
from vivad.runner.runner import OutOfReach
from vivad.runs import queries
from vivad.runs.launch import Launcher
from vivad.runs.runs import Runs
from vivad.runs.steps import Steps
from vivad.runs.transitions import note, transition
from vivad.store.checks import is_rechecked
from vivad.store.store import Store
from vivad.system.alarms import Alarms
from vivad.system.background import Background
from vivad.system.component import component

log = structlog.get_logger()
QUEUE_LIMIT = 50_000


@component
class Queue:
    store: Store
    background: Background
    alarms: Alarms
    steps: Steps
    launcher: Launcher
    runs: Runs

    def __post_init__(self) -> None:
        self._open = self._woken = False
        self.busy_since = (0, 0)  # the last execution's row and the last event, when the daemon was last idle
        self._shortage: str | None = None
        self.waiting: list[Dispatch] = []  # the table's rows, in the order in which they start
        self.starting: dict[str, Dispatch] = {}  # admitted, and not yet executions
        self._preparing: dict[str, asyncio.Task[None]] = {}
        self.other_work = 0  # slots taken by checks that follow no run
        self._admitted = asyncio.Event()
        self._by_id: dict[str, Dispatch] = {}
        self._asked: Counter[str] = Counter()  # how much is queued, by who asked

    def __len__(self) -> int:
        return len(self._by_id)

    def __contains__(self, dispatch_id: str) -> bool:
        return dispatch_id in self._by_id

    @property
    def idle(self) -> bool:
        return not self._by_id and not self.runs.live

    def load(self) -> None:
        self._mark()
        for dispatch in queries.queued(self.store):
            if dispatch.id not in self._by_id:
                self._insert(dispatch)

    def open(self) -> None:
        self._open = True
        self.wake()

    def add(self, dispatch: Dispatch) -> None:
        if len(self) >= QUEUE_LIMIT:
            raise VivaError("TOO_LARGE", f"the queue holds {QUEUE_LIMIT} requests", "Let it drain, or stop some.")
        if self.idle:
            self._mark()
        self.store[Dispatch].insert(dispatch)
        self.store.journal.append(DispatchQueued.of(dispatch), dispatch)
        self.store.after_commit(partial(self._insert, dispatch))

    def all(self) -> list[Dispatch]:
        return [*self.starting.values(), *self.waiting]

    def first(self, limit: int) -> list[Dispatch]:
        return list(islice(chain(self.starting.values(), self.waiting), limit))

    def is_busy(self, task_id: str) -> bool:
        """Whether anything of the task runs or waits."""
        return bool(self.runs.of_task(task_id) or self.of_task(task_id) or is_rechecked(self.store[Check], task_id))

    def of_task(self, task_id: str) -> list[Dispatch]:
        return [self._by_id[id] for id in queries.queued_ids(self.store, task_id) if id in self._by_id]

    def cancel(self, dispatches: Iterable[Dispatch], reason: str) -> None:
        """In the open transaction. One whose launcher has started is past cancelling: stop its execution."""
        for dispatch in list(dispatches):
            self._drop(dispatch, Cancelled(self.store.actor.id), english(f"cancelled: {reason}"))

    def fail(self, dispatch: Dispatch, error: VivaError) -> None:
        """In the open transaction: it cannot run, and the owner must know."""
        if self._drop(dispatch, Failed("not_started", error.message), error.message):
            text = english(f"It could not start: {error.message}")
            self.store.notices.post(dispatch.task_id, "failure", text, NextStep(advice=error.hint), dispatch)

    def active(self) -> list[Dispatch | Execution]:
        """What takes up a slot. A run lends its own to the work that it has handed out, which else could starve."""
        begun = self._begun()
        lenders = {item.request.id for item in begun}.union(self._asked)
        lenders |= {id for id, run in self.runs.live.items() if run.awaiting}
        return [item for item in begun if not item.options.interactive and item.id not in lenders]

    def active_on(self, machine: str | None) -> list[Dispatch | Execution]:
        return [item for item in self.active() if item.machine == machine]

    async def spare_slot(self) -> None:
        """Wait until a slot is free that no run can use."""
        self.wake()
        await self._admitted.wait()
        while self.store.settings[PAUSED] or self._is_full():
            await self._admitted.wait()

    def take_slot(self) -> None:
        self._count_other_work(1)

    def give_slot_back(self) -> None:
        self._count_other_work(-1)
        self.wake()

    def _count_other_work(self, change: int) -> None:
        self.other_work += change
        for step in self.steps.other_work:
            step()

    def why(self, dispatch: Dispatch) -> str:
        if dispatch.id in self.starting:
            return english("starting")
        elsewhere = next(filter(None, (explain(dispatch) for explain in self.steps.explain)), None)
        return elsewhere or self.why_not_here(dispatch) or english("next to start")

    def why_not_here(self, dispatch: Dispatch) -> str | None:
        return self.obstacle(dispatch) or self._no_room(dispatch)

    def wake(self) -> None:
        if self._open and not self._woken:
            self._woken = True
            asyncio.get_running_loop().call_soon(self.admit)

    def admit(self) -> None:
        """Start whatever can start."""
        self._woken = False
        self._admitted.set()  # Those who wait for it go on only after this pass.
        self._admitted.clear()
        index, now, room = 0, stamp(), False
        while self._open and index < len(self.waiting):
            dispatch = self.waiting[index]
            if not room and self._no_room(dispatch):
                break
            room = not dispatch.options.interactive  # which needs no slot, and so tells nothing about them
            if (dispatch.options.not_before or "") > now or self.obstacle(dispatch):
                index += 1
                continue
            room = False
            self.begin(dispatch, index)
        for passed in self.steps.passed if self._open else ():
            passed()

    def begin(self, dispatch: Dispatch, index: int | None = None) -> None:
        """For one that waits, and that nothing stands in the way of."""
        self.starting[dispatch.id] = self.waiting.pop(self._index(dispatch) if index is None else index)
        if Effect.PREPARE in note(dispatch, Admitted()):
            self._preparing[dispatch.id] = self.background.spawn(self._start(dispatch))

    def forget_started(self, execution: Execution) -> None:
        self.store.after_commit(partial(self._forget, execution.dispatch_id))

    def standstill(self, dispatch: Dispatch) -> str | None:
        """Why nothing like it starts, on any machine."""
        begun = len(self.starting) + len(self.runs.live)
        # ZeroMQ aborts the process if it cannot accept a connection, so descriptors must never run out.
        if 6 * begun + 128 > resource.getrlimit(resource.RLIMIT_NOFILE)[0] and begun:
            return english("the daemon's limit on open files allows no more runs")
        if self._shortage:
            return self._shortage
        if self.store.settings[PAUSED] and not dispatch.options.interactive:
            return english("the queue is paused")
        return None

    def _no_room(self, dispatch: Dispatch) -> str | None:
        if (cause := self.standstill(dispatch)) or dispatch.options.interactive:  # the owner is sitting in front of it
            return cause
        return english(f"no free slot (max_running is {self.store.settings[MAX_RUNNING]})") if self._is_full() else None

    def _is_full(self) -> bool:
        slots = self.store.settings[MAX_RUNNING] - self.other_work
        return len(self.starting) + len(self.runs.live) >= slots and len(self.active_on(None)) >= slots

    def obstacle(self, dispatch: Dispatch) -> str | None:
        if dispatch.options.not_before and dispatch.options.not_before > stamp():
            return english(f"not before {local_time(dispatch.options.not_before)}")
        if dispatch.writes and (writer := self.writer(dispatch.writes)):
            return english(f"{writer} is writing its worktree")
        return next(filter(None, (admit(dispatch) for admit in self.steps.admit)), None)

    def writer(self, worktree: str) -> str | None:
        """The execution or dispatch that has a worktree to itself."""
        return next((item.id for item in self._begun() if item.writes == worktree), None)

    def _mark(self) -> None:
        self.busy_since = (queries.row_before_unsettled(self.store), self.store.journal.last)

    def _begun(self) -> list[Dispatch | Execution]:
        return [*self.starting.values(), *(run.execution for run in self.runs.live.values())]

    async def _start(self, dispatch: Dispatch) -> None:
        try:
            for passes in self.steps.preflight:
                if not await passes(dispatch):
                    return await self.store.persist(partial(self._postpone, dispatch))
            await self.launcher.launch(dispatch)
        except OutOfReach:
            await self.store.persist(partial(self._postpone, dispatch))
        except Exception as raised:
            if is_shortage(raised):
                self._shortage = english(f"the machine is short of resources: {raised}")
                asyncio.get_running_loop().call_later(2, self._end_shortage)
                return await self.store.persist(partial(self._postpone, dispatch))
            if not isinstance(raised, VivaError):
                log.exception("dispatch.failed", dispatch=dispatch.id)
            hint = english("See `vivactl daemon logs`, then dispatch it again.")
            error = raised if isinstance(raised, VivaError) else VivaError("UNAVAILABLE", str(raised), hint)
            self._preparing.pop(dispatch.id, None)
            await self.store.persist(partial(self.fail, dispatch, error))

    def _end_shortage(self) -> None:
        self._shortage = None
        self.wake()

    def _postpone(self, dispatch: Dispatch) -> None:
        def put_back() -> None:
            del self._preparing[dispatch.id], self.starting[dispatch.id]
            bisect.insort_left(self.waiting, dispatch, key=lambda each: (_rank(each), each.queued_at))
            self.wake()

        if Effect.REQUEUE in transition(self.store, dispatch, Postponed()):
            self.store.journal.append(DispatchPostponed(id=dispatch.id, reason=self._shortage), dispatch)
            self.store.after_commit(put_back)

    def _drop(self, dispatch: Dispatch, result: Cancelled | Failed, reason: str) -> bool:
        store = self.store
        if Effect.REMOVE not in transition(store, dispatch, Dropped(result)):
            return False
        store[Dispatch].delete(dispatch.id)
        store[Task].update(store[Task].get(dispatch.task_id), dropped=result, problem=reason)
        event = DispatchCancelled if isinstance(result, Cancelled) else DispatchFailed
        self.store.journal.append(event.of(dispatch, reason=reason), dispatch)
        store.after_commit(partial(self._abandon, dispatch.id))
        for dropped in self.steps.dropped:
            dropped(dispatch, result)
        return True

    def _insert(self, dispatch: Dispatch) -> None:
        self._by_id[dispatch.id] = dispatch
        self._asked[dispatch.request.id] += 1
        bisect.insort(self.waiting, dispatch, key=_rank)
        if dispatch.options.not_before:
            self.alarms.set(dispatch.id, seconds_of(dispatch.options.not_before) + 0.002, self.wake)
        self.wake()

    def _abandon(self, dispatch_id: str) -> None:
        if preparing := self._preparing.get(dispatch_id):
            preparing.cancel()
        self._forget(dispatch_id)

    def _forget(self, dispatch_id: str) -> None:
        dispatch = self._by_id.pop(dispatch_id, None)
        self._preparing.pop(dispatch_id, None)
        if dispatch is None:
            return
        self._asked -= Counter([dispatch.request.id])
        if not self.starting.pop(dispatch_id, None):
            del self.waiting[self._index(dispatch)]
        self.alarms.clear(dispatch_id)
        self.wake()

    def _index(self, dispatch: Dispatch) -> int:
        first = bisect.bisect_left(self.waiting, _rank(dispatch), key=_rank)
        return next(i for i in range(first, len(self.waiting)) if self.waiting[i] is dispatch)

    def close(self) -> None:
        self._open = False


def _rank(dispatch: Dispatch) -> tuple[bool, int, bool]:
    """Handed-out work goes first, as the slot was lent for it. Among equals, insertion keeps the order of arrival."""
    return not dispatch.options.interactive, -dispatch.options.priority, dispatch.request.kind != "worker"
