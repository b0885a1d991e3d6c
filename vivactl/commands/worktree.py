"""The worktrees of tasks: see them, and clear them away."""

from typing import Annotated, Any

import typer
from humanize import naturalsize

from vivactl.client import Record, call
from vivactl.declare import Limit, Project, Repository, TaskOption, Workspace, shown, tasks
from vivactl.text import say, table

app = typer.Typer()


def _name(worktree: Record) -> str:
    return " ".join(filter(None, (worktree["task_id"], worktree["variant"])))


def _print_list(worktrees: list[Record]) -> None:
    rows = (
        (w["id"], _name(w), w["task_status"], w["state"], naturalsize(w["size_bytes"]), w["base_ref"], w["title"])
        for w in worktrees
    )
    table(rows, ("id", "task", "status", "state", "size", "base", "title"), "No worktrees.")
    for each in worktrees:
        if each["problem"]:
            say(f"{_name(each)}: {each['problem']}", "yellow")


def _print_cleaning(result: Record) -> None:
    removed, kept, freed = (
        ("Would remove", "Would keep", "Would free") if result["dry_run"] else ("Removed", "Kept", "Freed")
    )
    for each in result["removed"]:
        way_back = f"; to get it back: git branch NAME {each['recovery']}" if each["recovery"] else ""
        say(f"{removed} {_name(each)}: {each['reason']}{way_back}", "green")
    for each in result["kept"]:
        say(f"{kept} {_name(each)}: {each['reason']}")
    say(f"{freed} {naturalsize(result['freed_bytes'])}." if result["removed"] or result["kept"] else "No worktrees.")


@app.command("list")
@shown(_print_list)
def list_(
    task: TaskOption = None,
    repo: Repository = None,
    project: Project = None,
    workspace: Workspace = None,
    limit: Limit = None,
) -> Any:
    """List worktrees, with their size and whether their work is merged."""
    return call("worktree.list", task=task, repo=repo, project=project, workspace=workspace, limit=limit)


@app.command()
@shown(_print_cleaning)
def clean(
    ids: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ID]...", help="Tasks, runs or worktrees. Default: all.", autocompletion=tasks),
    ] = None,
    discard: Annotated[
        bool, typer.Option("--discard", help="Remove unmerged work too, leaving a ref. An open task must be named.")
    ] = False,
    artifacts: Annotated[
        bool, typer.Option("--artifacts", help="Free ignored build output in idle worktrees.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would happen.")] = False,
) -> Any:
    """Remove the worktrees of closed tasks that are merged or unchanged, and say why the others are kept."""
    return call("worktree.clean", ids=ids, discard=discard, artifacts=artifacts, dry_run=dry_run)
