"""It imports no declaration, which would delay the opening of the workbench."""

import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from vivactl.client import Refusal, call
from vivactl.text import clean, print_json
from vivactl.workbench.frame import Frame
from vivactl.workbench.terminals import Terminals, owners_environment, require_terminal
from vivad.model.home_paths import home_folder
from vivad.model.language import english


def command(as_json: Annotated[bool, typer.Option("--json", help="Print one JSON value.")] = False) -> None:
    """Open the workbench: all worktrees, agents and terminals in one screen.

    On the left are the workspace's repositories with their worktrees, and below them the agents of all workspaces. On
    the right are the chosen folder's tabs and panes. Opening a headless agent shows its live log. An agent's age counts
    from its start while it runs, and then from its end. Below 33 lines, each row takes one line. While the daemon
    restarts, open terminals can still be used.

    --json prints the data of the main screen, and opens nothing.
    """
    board = call("workbench.board")
    if as_json:
        return print_json(board)
    home = Path(home_folder())
    terminals = Terminals(home)
    terminals.tmux.require()
    require_terminal(english("the workbench"))
    if terminals.around_us:
        raise Refusal(
            "CONFLICT", english("this terminal is inside the workbench"), english("Run `vivactl ui` in another one.")
        )
    start = call("terminal.open", path=_first_folder(board), env=owners_environment())["path"]
    if failure := Frame(home, f"frame-{os.getpid()}").run(start):
        print(clean(failure), file=sys.stderr)
        raise Refusal(
            "INTERNAL",
            english("the workbench failed"),
            english("Its terminals and agents go on. Run `vivactl ui` again."),
        )
    return None


def _first_folder(board: dict[str, Any]) -> str:
    """Where the owner last was, or else the repository around the current folder, or any: of the workspace in use."""
    used = board["workspace"]
    known = [place["path"] for place in board["places"] if not used or place.get("workspace_id", used) == used]
    last = [path for path in known if path == board["choices"].get("path")]
    around = [path for path in known if Path(os.environ.get("PWD", "/")).resolve().is_relative_to(path)]
    return next(filter(os.path.isdir, (*last, *around, *known)), str(Path.home()))
