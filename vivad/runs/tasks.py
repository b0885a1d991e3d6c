"""Opening and closing tasks. Both belong in a transaction."""

from functools import partial
from pathlib import Path
from typing import Any

from vivad.model.errors import VivaError
from vivad.model.language import english
from vivad.model.record import stamp
from vivad.model.redaction import redact
from vivad.model.work import Kind, Task, title_of
from vivad.protocol.events import TaskClosed, TaskCreated, TaskEdited
from vivad.runs import queries
from vivad.runs.child_runs import ChildRuns
from vivad.runs.queue import Queue
from vivad.runs.runs import Runs
from vivad.runs.steps import Steps
from vivad.sandbox.passed import PassedValues
from vivad.store.store import Store
from vivad.system.component import component
from vivad.worktrees.registry import file_under


@component
class Tasks:
    store: Store
    steps: Steps
    child_runs: ChildRuns
    passed_values: PassedValues
    queue: Queue
    runs: Runs

    def open(self, text: str, kind: Kind, repositories: list[Path], project: str | None = None, **fields: Any) -> Task:
        if not text.strip():
            raise VivaError("INVALID", english("the task's text is empty"), english("Say what should be done."))
        task = Task(
            id=self.store[Task].new_id(),
            title=fields.pop("title", None) or self._title_of(text),
            intent=text,
            kind=kind,
            repositories=[str(path) for path in repositories],
            created_at=stamp(),
            **fields,
        )
        if task.parent_id is None:
            file_under(self.store, task, project)
        self.store[Task].insert(task)
        self.store.journal.append(TaskCreated(title=task.title, kind=kind, parent_id=task.parent_id), task)
        return task

    def edit(self, task: Task, text: str | None, title: str | None) -> None:
        """The journal keeps what it said before."""
        if any(each is not None and not each.strip() for each in (text, title)):
            raise VivaError(
                "INVALID", english("the task's text or title is empty"), english("Say what should be done.")
            )
        if text and text != task.intent:
            title = title or (text if task.title == self._title_of(task.intent) else None)
            self.store.journal.append(TaskEdited(task.intent, text, "text"), task)
            self.store[Task].update(task, intent=text)
        if title and (title := self._title_of(title)) != task.title:
            self.store.journal.append(TaskEdited(task.title, title, "title"), task)
            self.store[Task].update(task, title=title)

    def _title_of(self, text: str) -> str:
        return title_of(redact(text.lstrip()[:4000], self.store.secrets))  # a cut would hide a key

    def close(self, task: Task, reason: str) -> None:
        if task.status == "closed":
            return
        if self.runs.of_task(task.id):
            raise VivaError(
                "CONFLICT",
                english(f"task {task.id} is still running"),
                english(f"First `vivactl stop {task.id}`, or wait."),
            )
        own = queries.execution_ids(self.store, task.id)
        self.queue.cancel(
            [*self.queue.of_task(task.id), *self.child_runs.of(own)[1]], english(f"task {task.id} was closed")
        )
        self.store[Task].update(task, status="closed", closed_at=stamp())
        self.store.journal.append(TaskClosed(reason), task)
        queries.clear_notices(self.store, task.id)
        self.store.after_commit(partial(self.passed_values.drop, task.id))
        for closed in self.steps.closed:
            closed(task)
