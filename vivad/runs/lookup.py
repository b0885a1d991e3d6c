"""Finds tasks and executions by what a caller typed, and only those that it may see."""

from dataclasses import dataclass
from typing import TypeVar

from vivad.model.errors import VivaError
from vivad.model.execution import Execution
from vivad.model.grant import forbidden
from vivad.model.language import english
from vivad.model.work import Task
from vivad.runs.queries import parent_of
from vivad.runs.runs import Runs
from vivad.store.store import Store
from vivad.store.table import only

_Found = TypeVar("_Found", bound=Task | Execution)


@dataclass(repr=False)
class Lookup:
    store: Store
    runs: Runs
    run: Execution | None  # the execution whose task tree it keeps to

    def sees(self, task_id: str | None) -> bool:
        """An execution sees its own task and the subtasks below it."""
        while self.run and task_id != self.run.task_id:
            if task_id is None:
                return False
            task_id = parent_of(self.store, task_id)
        return True

    def task(self, reference: str) -> Task:
        return self._one_of(self.store[Task].matches(reference), "task", reference)

    def subject(self, reference: str) -> Task | Execution:
        """The task or the execution that an id names."""
        store = self.store
        matches: list[Task | Execution] = [*store[Task].matches(reference), *store[Execution].matches(reference)]
        found = self._one_of(matches, english("task or execution"), reference)
        return found if isinstance(found, Task) else self.runs.current(found)

    def execution(self, reference: str) -> Execution:
        """An execution, or a task's latest."""
        found = self.subject(reference)
        if isinstance(found, Execution):
            return found
        if latest := self.runs.latest(found.id):
            return latest
        if found.problem:
            raise VivaError(
                "UNAVAILABLE", english(f"task {found.id} did not run: {found.problem}"), english("Dispatch it again.")
            )
        raise VivaError(
            "NOT_FOUND", english(f"task {found.id} has not run yet"), english(f"See `vivactl why {found.id}`.")
        )

    def _one_of(self, matches: list[_Found], noun: str, reference: str) -> _Found:
        visible = [each for each in matches if self.sees(each.task_id if isinstance(each, Execution) else each.id)]
        if matches and not visible:
            raise forbidden(f"{reference} is outside this execution's task tree", "Keep to $VIVA_TASK.")
        return only(visible, noun, reference, english("See `vivactl task list` and `vivactl executions`."))
