"""Tasks: intents that outlive their runs."""

import typer
from msgspec.structs import asdict

from vivactl.derive import prints
from vivactl.executions import evidence_text
from vivactl.scope import none_of
from vivactl.text import columns, details, fit, say, table, when
from vivad.model.flag_words import flag_line, hold_lines
from vivad.model.wording import dollars
from vivad.protocol.execution import ExecutionView
from vivad.protocol.queue import QueuedView
from vivad.protocol.task import ADD, CLOSE, EDIT, LIST, REOPEN, SHOW, TaskTree, TaskView

app = typer.Typer()
Work = ExecutionView | QueuedView


@prints(EDIT, app)
@prints(REOPEN, app)
@prints(ADD, app)
def _print_state(task: TaskView) -> None:
    say(f"Task {task.id} is {task.status}: {task.title}")


@prints(CLOSE, app)
def _print_closed(closed: TaskView | list[TaskView]) -> None:
    for task in closed if isinstance(closed, list) else [closed]:
        _print_state(task)


@prints(LIST, app)
def _print_list(tasks: list[TaskView]) -> None:
    rows = ((task.id, task.status, task.kind, when(task.created_at), task.title) for task in tasks)
    table(rows, ("id", "status", "kind", "created", "title"), "" if tasks else none_of("tasks"))


@prints(SHOW, app)
def _print_task(task: TaskTree) -> None:
    say(f"{task.id}  {task.status}, {task.kind}: {task.result.state.replace('_', ' ')}", "bold")
    location = task.work_location
    unpriced = f", and {task.unpriced_runs} runs without a price" if task.unpriced_runs else ""
    details(
        {
            "Text": task.intent,
            "Attached": "\n".join(task.attachments),
            "Repository": task.repositories,
            "Where": location and str(location.cwd),
            "Branch": location and location.branch,
            "Base": "\n".join(task.base),
            "GitHub": [
                f"{name} {value}" for name, value in (asdict(task.github) if task.github else {}).items() if value
            ],
            "Problem": task.problem,
            "Output": evidence_text(task.outputs),
            "Flags": "\n".join(f"{'!' if flag.holds else '-'} {flag_line(flag)}" for flag in task.result.flags),
            "Held by": "\n".join(hold_lines(task.id, task.result)),
            "Rounds": task.rounds,
            "Review": "\n".join(task.reviews),
            "Unfinished": "\n".join(task.unfinished),
            "Cost": f"{dollars(task.cost_usd)} (estimate){unpriced}" if task.cost_usd or unpriced else None,
        }
    )
    work = _work_in(task)
    ids = {item.id for item in work}
    if work:
        say()
    for item in work:
        if item.request.id not in ids:
            _draw(item, work, "", "")


def _work_in(task: TaskTree) -> list[Work]:
    return [*task.executions, *task.queued, *(item for sub in task.subtasks for item in _work_in(sub))]


def _draw(item: Work, work: list[Work], branch: str, indent: str) -> None:
    """A run, and under it the runs that it asked for."""
    request = item.request
    asker = f"on grant {request.grant_id}" if request.grant_id else f"for the {request.kind.replace('user', 'owner')}"
    if isinstance(item, QueuedView):
        facts: list[str | None] = [f"queued ({item.waiting})", asker]
    else:
        facts = [item.verdict, asker, dollars(item.cost_usd)]
    line = f"{branch}{item.id} {item.member}: {', '.join(filter(None, facts))}  [{item.task_id}] {item.title}"
    say(fit(line, columns()))
    asked = [other for other in work if other.request.id == item.id]
    for other in asked:
        last = other is asked[-1]
        _draw(other, work, indent + ("└─ " if last else "├─ "), indent + ("   " if last else "│  "))
