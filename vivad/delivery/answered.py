"""A task that only reads has nothing to land, so nothing else would ever close it."""

import time
from functools import partial

from vivad.delivery import queries
from vivad.model.execution import Execution
from vivad.model.language import english
from vivad.model.record import stamp
from vivad.model.work import Task
from vivad.runs.tasks import Tasks
from vivad.store.store import Store
from vivad.system.component import component
from vivad.worktrees.results import result_of

OPEN_SECONDS = 7 * 24 * 3600
_LOOK_EVERY = 3600


@component
class AnsweredTasks:
    store: Store
    tasks: Tasks

    def __post_init__(self) -> None:
        self._looked: float | None = None

    def before(self, moment: float) -> list[Task]:
        found = queries.open_reading_tasks(self.store, stamp(moment))
        return [task for task in found if result_of(self.store, task.id).state == "nothing"]

    def _close(self, moment: float) -> None:
        for task in self.before(moment):
            self.tasks.close(task, english("it was answered"))

    def close_old(self, _: Execution) -> None:
        """They pile up only while runs go on, so a run's end is the time to look, and an idle daemon sleeps on."""
        now = time.time()
        if self._looked is None or abs(now - self._looked) > _LOOK_EVERY:
            self._looked = now
            if self.before(now - OPEN_SECONDS):
                self.store.after_commit(partial(self.store.persist_soon, partial(self._close, now - OPEN_SECONDS)))
