"""What the workbench and `vivactl attach` need beyond the everyday commands."""

from typing import Annotated, Literal

from msgspec import Meta

from vivad.api.call import Call
from vivad.api.command import command
from vivad.model.options import Arguments, about
from vivad.model.workbench import Board
from vivad.terminals.board import build_board, choices
from vivad.terminals.board_feed import BoardFeed
from vivad.terminals.terminal_sessions import TerminalSessions

HOLD_SECONDS = 50
Value = Annotated[str, Meta(max_length=8000, pattern="^[^\0]*$")]


class Opening(Arguments):
    path: str
    env: dict[Annotated[str, Meta(pattern=r"^[A-Za-z_]\w*$")], Value] = {}


class Look(Arguments):
    after: Annotated[str | None, about("Wait until the board's version is no longer this one.")] = None


class Choices(Arguments):
    choices: dict[Literal["path", "member"], Value]


@command("terminal.open", tool=False)
async def open_terminal(call: Call, args: Opening) -> dict[str, str]:
    """See that a folder has terminals: those that it has, those that it had before a reboot, or else one shell."""
    path = str(call.path(args.path))
    await call.viva[TerminalSessions].open(path, args.env)
    return {"path": path}


@command("workbench.board", tool=False)
async def board(call: Call, args: Look) -> Board | None:
    """The worktrees, the agents and what needs the owner. Null if a wait brought nothing new."""
    if args.after and not await call.viva[BoardFeed].news_after(args.after, HOLD_SECONDS):
        return None
    return build_board(call.viva)


@command("workbench.remember", changes=True, tool=False)
def remember(call: Call, args: Choices) -> dict[str, str]:
    """Keep what the workbench opens with next time."""
    for name, value in args.choices.items():
        call.viva.store.execute("REPLACE INTO workbench_choices VALUES (?, ?)", name, value)
    return choices(call.viva)
