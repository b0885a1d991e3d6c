"""Compare the variants of a task, and choose one."""

from typing import Any

import typer

from vivactl.client import Record, call
from vivactl.declare import TaskId, shown
from vivactl.text import say, table
from vivad.model.moments import format_duration
from vivad.model.wording import dollars

app = typer.Typer()


def _print(variants: list[Record]) -> None:
    rows = (
        (
            f"{each['variant'] or '-'}{' (picked)' if each['picked'] else ''}",
            each["verdict"],
            {True: "passed", False: "failed", None: None}[each["check_passed"]],
            each["files_changed"],
            each["files_changed"] and f"+{each['insertions']} -{each['deletions']}",
            format_duration(round(each["seconds"])),
            dollars(each["cost_usd"]),
            each["summary"],
        )
        for each in variants
    )
    table(rows, ("variant", "status", "check", "files", "lines", "took", "cost", "summary"))
    task = variants[0]["task_id"]
    say(f"Read one: vivactl diff {task} --variant NAME. Choose it: vivactl variants pick {task} NAME", "dim")


@app.command()
@shown(_print)
def compare(id: TaskId) -> Any:
    """Show a task's variants side by side: outcome, check, size of the change, time and cost."""
    return call("variants.compare", id=id)


@app.command()
@shown(lambda worktree: say(f"Picked {worktree['variant']}, on the branch {worktree['branch']}."))
def pick(id: TaskId, variant: str) -> Any:
    """Choose the variant that later work, diff and deliver take."""
    return call("variants.pick", id=id, variant=variant)
