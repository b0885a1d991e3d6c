"""One request, as its handler sees it. Records are looked up here, so that a caller finds only what it may see."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from vivad.model.errors import VivaError
from vivad.model.execution import Execution, Request
from vivad.model.grant import Grant, forbidden
from vivad.model.team import OWNER, Actor
from vivad.model.work import Task
from vivad.runs.runs import Runs
from vivad.store.store import Store
from vivad.store.table import only

T = TypeVar("T")
_Found = TypeVar("_Found", bound=Task | Execution)
TASK_TREE = """(WITH RECURSIVE tree(id) AS (SELECT ? UNION ALL
    SELECT tasks.id FROM tasks JOIN tree ON parent_id = tree.id) SELECT id FROM tree)"""


@dataclass
class Call:
    store: Store
    runs: Runs
    caller: Execution | None  # None is the owner
    cwd: str | None = None
    grant: Grant | None = None  # what the caller spends on this command
    remember: Callable[[object], None] | None = None
    committed: bool = False

    @property
    def actor(self) -> Actor:
        return Actor("worker", self.caller.id) if self.caller else OWNER

    @property
    def request(self) -> Request:
        if self.caller:
            return Request("worker", self.caller.id, self.grant.id if self.grant else None)
        return Request("user", OWNER.id)

    @property
    def own(self) -> Execution:
        """The caller of a command that needs an execution."""
        assert self.caller
        return self.caller

    def commit(self, change: Callable[[], T]) -> T:
        """Make the request's change in one transaction, with the reply that a repeat of the request will get."""
        with self.store.transaction(self.actor):
            result = change()
            if self.remember:
                self.remember(result)
        self.committed = True
        return result

    def path(self, given: str) -> Path:
        path = Path(self.cwd or "", os.path.expanduser(given))
        if not path.is_absolute() or "\0" in given:
            raise VivaError("INVALID", f"{given!r} is not an absolute path", "Give the whole path.")
        return path.resolve()

    def within_reach(self, column: str) -> dict[str, object]:
        """A filter for `Table.newest`, on a column of task ids."""
        return {f"{column} IN {TASK_TREE}": self.caller.task_id if self.caller else None}

    def sees(self, task_id: str | None) -> bool:
        """An execution sees its own task and the subtasks below it."""
        while self.caller and task_id != self.caller.task_id:
            if task_id is None:
                return False
            task_id = self.store.value("SELECT parent_id FROM tasks WHERE id = ?", task_id)
        return True

    def task(self, reference: str) -> Task:
        return self._one_of(self.store[Task].matches(reference), "task", reference)

    def subject(self, reference: str) -> Task | Execution:
        """The task or the execution that an id names."""
        store = self.store
        matches: list[Task | Execution] = [*store[Task].matches(reference), *store[Execution].matches(reference)]
        found = self._one_of(matches, "task or execution", reference)
        return found if isinstance(found, Task) else self.runs.current(found)

    def execution(self, reference: str) -> Execution:
        """An execution, or a task's latest."""
        found = self.subject(reference)
        if isinstance(found, Execution):
            return found
        if latest := self.runs.latest(found.id):
            return latest
        if found.problem:
            raise VivaError("UNAVAILABLE", f"task {found.id} did not run: {found.problem}", "Dispatch it again.")
        raise VivaError("NOT_FOUND", f"task {found.id} has not run yet", f"See `vivactl why {found.id}`.")

    def _one_of(self, matches: list[_Found], noun: str, reference: str) -> _Found:
        visible = [each for each in matches if self.sees(each.task_id if isinstance(each, Execution) else each.id)]
        if matches and not visible:
            raise forbidden(f"{reference} is outside this execution's task tree", "Keep to $VIVA_TASK.")
        return only(visible, noun, reference, "See `vivactl task list` and `vivactl executions`.")
