import os
import sys
from pathlib import Path

import msgspec

from vivactl.client import Refusal, ask
from vivactl.derive import AsJson
from vivactl.text import clean, print_json
from vivactl.workbench.frame import Frame
from vivactl.workbench.terminals import Terminals, owners_environment, require_terminal
from vivad.model.home_paths import home_folder
from vivad.protocol.workbench import BOARD, OPEN, Board, Opening


def command(as_json: AsJson = False) -> None:
    """Open the workbench: all worktrees, agents and terminals in one screen."""
    board = ask(BOARD) or Board()
    if as_json:
        return print_json(msgspec.to_builtins(board))
    home = Path(home_folder())
    terminals = Terminals(home)
    terminals.tmux.require()
    require_terminal("the workbench")
    if terminals.around_us:
        raise Refusal("CONFLICT", "this terminal is inside the workbench", "Run `vivactl ui` in another one.")
    start = ask(OPEN, Opening(_first_folder(board), owners_environment())).path
    if failure := Frame(home, f"frame-{os.getpid()}").run(start):
        print(clean(failure), file=sys.stderr)
        raise Refusal("INTERNAL", "the workbench failed", "Its terminals and agents go on. Run `vivactl ui` again.")
    return None


def _first_folder(board: Board) -> str:
    """Where the owner last was, or else the repository around the current folder, or any."""
    known = [place.path for place in board.places]
    last = [path for path in known if path == board.choices.get("path")]
    around = [path for path in known if Path(os.environ.get("PWD", "/")).resolve().is_relative_to(path)]
    return next(filter(os.path.isdir, (*last, *around, *known)), str(Path.home()))
