"""Workspaces: long-lived contexts that hold projects."""

from typing import Annotated, Any

import typer

from vivactl.client import Record, call
from vivactl.declare import completer, shown
from vivactl.text import say, table

app = typer.Typer()
Name = Annotated[str, typer.Argument(metavar="NAME", autocompletion=completer("workspace.list", "name"))]


def _print(workspaces: list[Record]) -> None:
    rows = ((w["id"], w["name"] + (" (in use)" if w["current"] else ""), w["path"], w["projects"]) for w in workspaces)
    table(rows, ("id", "name", "folder", "projects"), "No workspaces. One is made with the first task in a repository.")


@app.command()
@shown(lambda workspace: say(f"Added the workspace {workspace['name']} ({workspace['id']})."))
def add(
    name: str,
    path: Annotated[str | None, typer.Option(help="Repositories in this folder join it on first use.")] = None,
) -> Any:
    """Register a workspace."""
    return call("workspace.add", name=name, path=path)


@app.command("list")
@shown(_print)
def list_() -> Any:
    """List workspaces."""
    return call("workspace.list")


@app.command()
@shown(lambda workspace: say(f"Lists now show {workspace.get('name', 'every workspace')}."))
def use(name: Name) -> Any:
    """Make lists show one workspace, or with `all` every one. No task or run changes."""
    return call("workspace.use", id=name)


@app.command()
@shown(lambda workspace: say(f"Forgot the workspace {workspace['name']}."))
def remove(name: Name) -> Any:
    """Forget a workspace that has no project."""
    return call("workspace.remove", id=name)
