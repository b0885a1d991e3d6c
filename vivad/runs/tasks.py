"""Opening and closing tasks. Both belong in a transaction."""

from functools import partial
from pathlib import Path
from typing import Any

from vivad.model.errors import VivaError
from vivad.model.record import stamp
from vivad.model.redaction import redact
from vivad.model.work import Kind, Task, title_of
from vivad.runs.child_runs import ChildRuns
from vivad.runs.queue import Queue
from vivad.runs.runs import Runs
from vivad.sandbox.passed import drop_passed
from vivad.viva import Viva
from vivad.worktrees.registry import file_under


def open_task(
    viva: Viva, text: str, kind: Kind, repositories: list[Path], project: str | None = None, **fields: Any
) -> Task:
    if not text.strip():
        raise VivaError("INVALID", "the task's text is empty", "Say what should be done.")
    task = Task(
        id=viva.store[Task].new_id(),
        title=fields.pop("title", None)
        or title_of(redact(text.lstrip()[:4000], viva.secrets)),  # a cut would hide a key
        intent=text,
        kind=kind,
        repositories=[str(path) for path in repositories],
        created_at=stamp(),
        **fields,
    )
    if task.parent_id is None:
        file_under(viva, task, project)
    viva.store[Task].insert(task)
    viva.journal.append("task.created", task, title=task.title, kind=kind, parent_id=task.parent_id)
    return task


def close_task(viva: Viva, task: Task, reason: str) -> None:
    if task.status == "closed":
        return
    if viva[Runs].of_task(task.id):
        raise VivaError("CONFLICT", f"task {task.id} is still running", f"First `vivactl stop {task.id}`, or wait.")
    own = {id for (id,) in viva.store.execute("SELECT id FROM executions WHERE task_id = ?", task.id)}
    viva[Queue].cancel([*viva[Queue].of_task(task.id), *viva[ChildRuns].of(own)[1]], f"task {task.id} was closed")
    viva.store[Task].update(task, status="closed", closed_at=stamp())
    viva.journal.append("task.closed", task, reason=reason)
    viva.notices.clear_where("task_id = ?", task.id)
    viva.store.after_commit(partial(drop_passed, viva, task.id))
    for closed in viva.hooks.closed:
        closed(task)
