"""Workspaces: long-lived contexts that hold projects."""

import typer

from vivactl.derive import prints
from vivactl.text import say, table
from vivad.protocol.workspace import ADD, LIST, REMOVE, USE, ListedWorkspace, WorkspaceView

app = typer.Typer()


@prints(LIST, app)
def _print(workspaces: list[ListedWorkspace]) -> None:
    rows = ((w.id, w.name + (" (in use)" if w.current else ""), w.path, w.projects) for w in workspaces)
    table(rows, ("id", "name", "folder", "projects"), "No workspaces. One is made with the first task in a repository.")


prints(ADD, app)(lambda it: say(f"Added the workspace {it.name} ({it.id})."))
prints(USE, app)(lambda it: say(f"Lists now show {it.name if isinstance(it, WorkspaceView) else 'every workspace'}."))
prints(REMOVE, app)(lambda it: say(f"Forgot the workspace {it.name}."))
