"""Tasks: intents that outlive their runs."""

from typing import Annotated, Any, Literal

import typer

from vivactl.client import Record, call
from vivactl.declare import Limit, Project, Repository, TaskId, Workspace, shown, text_of, with_options
from vivactl.executions import evidence_text
from vivactl.text import columns, details, fit, say, table, when
from vivad.model.options import NewTask
from vivad.model.wording import dollars

app = typer.Typer()


def _print_state(task: Record) -> None:
    say(f"Task {task['id']} is {task['status']}: {task['title']}")


def _print_list(tasks: list[Record]) -> None:
    rows = ((task["id"], task["status"], task["kind"], when(task["created_at"]), task["title"]) for task in tasks)
    table(rows, ("id", "status", "kind", "created", "title"), "No tasks.")


def _print_task(task: Record) -> None:
    say(f"{task['id']}  {task['status']}, {task['kind']}", "bold")
    location = task["work_location"] or {}
    unpriced = f", and {task['unpriced_runs']} runs without a price" if task["unpriced_runs"] else ""
    details(
        {
            "Text": task["intent"],
            "Repository": task["repositories"],
            "Where": location.get("path"),
            "Branch": location.get("branch"),
            "GitHub": [f"{name} {value}" for name, value in (task["github"] or {}).items() if value],
            "Problem": task["problem"],
            "Output": evidence_text(task["outputs"]),
            "Unfinished": "\n".join(task["unfinished"]),
            "Cost": f"{dollars(task['cost_usd'])} (estimate){unpriced}" if task["cost_usd"] or unpriced else None,
        }
    )
    work = _work_in(task)
    ids = {item["id"] for item in work}
    if work:
        say()
    for item in work:
        if item["request"]["id"] not in ids:
            _draw(item, work, "", "")


def _work_in(task: Record) -> list[Record]:
    return [*task["executions"], *task["queued"], *(item for sub in task["subtasks"] for item in _work_in(sub))]


def _draw(item: Record, work: list[Record], branch: str, indent: str) -> None:
    """A run, and under it the runs that it asked for."""
    request = item["request"]
    asker = (
        f"on grant {request['grant_id']}"
        if request["grant_id"]
        else f"for the {request['kind'].replace('user', 'owner')}"
    )
    facts = (item.get("verdict") or f"queued ({item['waiting']})", asker, dollars(item.get("cost_usd")))
    line = (
        f"{branch}{item['id']} {item['member']}: {', '.join(filter(None, facts))}  [{item['task_id']}] {item['title']}"
    )
    say(fit(line, columns()))
    asked = [other for other in work if other["request"]["id"] == item["id"]]
    for other in asked:
        last = other is asked[-1]
        _draw(other, work, indent + ("└─ " if last else "├─ "), indent + ("   " if last else "│  "))


@app.command()
@shown(_print_state)
@with_options(NewTask, without=("text",))
def add(options: Record, text: Annotated[str, typer.Argument(help="The task, or - for standard input.")]) -> Any:
    """Create a task, to dispatch later."""
    return call("task.add", text=text_of(text), **options)


@app.command("list")
@shown(_print_list)
def list_(
    status: Literal["open", "closed"] | None = None,
    repo: Repository = None,
    project: Project = None,
    workspace: Workspace = None,
    limit: Limit = None,
) -> Any:
    """List tasks, newest first."""
    return call("task.list", status=status, repo=repo, project=project, workspace=workspace, limit=limit)


@app.command()
@shown(_print_task)
def show(id: TaskId) -> Any:
    """Show a task, with who asked whom, on which grant and at what cost."""
    return call("task.show", id=id)


@app.command()
@shown(_print_state)
def close(id: TaskId) -> Any:
    """Close a task. Its worktree and branch stay."""
    return call("task.close", id=id)


@app.command()
@shown(_print_state)
def reopen(id: TaskId) -> Any:
    """Open a closed task again."""
    return call("task.reopen", id=id)
