"""A run starts only while the machine has room for it, and ends if it passes its limit."""

import time
from functools import partial

import psutil

from vivad.agents.members import Members
from vivad.agents.outcome import Outcome
from vivad.model.execution import Dispatch, Execution
from vivad.model.language import english
from vivad.model.memory import AGENT_GUESS, format_size, parse_size, room_left
from vivad.model.settings import MIN_FREE_MEMORY
from vivad.model.work import Task
from vivad.policy import queries
from vivad.runner.memory import MemoryWatch, Usage
from vivad.runner.runner import Ending
from vivad.runs.queue import Queue
from vivad.runs.run import Run
from vivad.runs.runs import Runs
from vivad.store.store import Store
from vivad.system.alarms import Alarms
from vivad.system.component import component

LOOK_AGAIN = 5  # seconds: nothing tells of memory that other programs free


@component
class MemoryGuard:
    store: Store
    alarms: Alarms
    members: Members
    memory_watch: MemoryWatch
    queue: Queue
    runs: Runs

    def __post_init__(self) -> None:
        self._usage: dict[str, Usage] = {}  # by execution
        self._known: tuple[object, int | None] = None, None
        self._expected: dict[str, int] = {}  # by dispatch, until a run ends

    def why_wait(self, dispatch: Dispatch) -> str | None:
        """A run that would be the only one at work starts regardless, or it might never."""
        if dispatch.options.interactive or dispatch.machine or not (needed := self.expected(dispatch)):
            return None
        if (room := self._room()) is None or needed <= room:
            return None
        self.alarms.set("memory", time.time() + LOOK_AGAIN, self.queue.wake)
        return english(f"waiting for memory: it may take {format_size(needed)}, and {format_size(room)} can be spared")

    def watch(self, run: Run) -> None:
        execution, exceeded = run.execution, partial(self._end, run)
        if not execution.machine:
            self._usage[execution.id] = self.memory_watch.watch(
                run.process, execution.folder, execution.options.memory, exceeded
            )

    async def conclude(self, run: Run, outcome: Outcome, ending: Ending) -> None:
        if (usage := self._usage.get(run.execution.id)) and (cause := usage.finish()):
            outcome.failure_reason, outcome.detail = "out_of_memory", cause

    def record_peak(self, execution: Execution) -> None:
        self._expected.pop(execution.dispatch_id, None)
        if (usage := self._usage.pop(execution.id, None)) and usage.peak:
            self.runs.update(execution, peak_memory=usage.peak)
        if execution.peak_memory:
            self._expected.clear()

    def _room(self) -> int | None:
        """None if nothing is at work. The queue asks for each dispatch that waits, so the answer stands a moment."""
        moment = (len(self.queue.starting), len(self.runs.live), int(time.monotonic() * 10))
        if moment != self._known[0]:
            reserve = parse_size(self.store.settings[MIN_FREE_MEMORY], self.memory_watch.total)
            active = [
                (self.expected(it), self._usage[it.id].now if it.id in self._usage else 0)
                for it in self.queue.active_on(None)
            ]
            self._known = moment, room_left(psutil.virtual_memory().available, reserve, active) if active else None
        return self._known[1]

    def _end(self, run: Run, cause: str) -> None:
        self.store.persist_soon(partial(self.runs.stop, run, "out_of_memory", cause))

    def expected(self, item: Dispatch | Execution) -> int:
        """The most that the repository's last runs took."""
        key = item.id if isinstance(item, Dispatch) else item.dispatch_id
        if key not in self._expected:
            repositories, assignee = self.store[Task].get(item.task_id).repositories, self.members.of(item)
            peaks = queries.recent_peaks(self.store, repositories[0]) if repositories else []
            guess = AGENT_GUESS if assignee and assignee.worker.reader else 0
            self._expected[key] = min(max(peaks, default=guess), self.memory_watch.limit(item.options.memory))
        return self._expected[key]
