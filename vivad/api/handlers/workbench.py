"""What the workbench and `vivactl attach` need beyond the everyday commands."""

from typing import Annotated, Literal

from msgspec import Meta

from vivad.api.call import Call
from vivad.api.command import command
from vivad.model.options import Arguments, about
from vivad.model.workbench import Board
from vivad.store.store import Store
from vivad.system.component import component
from vivad.terminals.board import BoardBuilder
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


@component
class WorkbenchHandlers:
    store: Store
    board_builder: BoardBuilder
    board_feed: BoardFeed
    terminals: TerminalSessions

    @command("terminal.open", tool=False)
    async def open_terminal(self, call: Call, args: Opening) -> dict[str, str]:
        """See that a folder has terminals: those that it has, those that it had before a reboot, or else one shell."""
        path = str(call.path(args.path))
        await self.terminals.open(path, args.env)
        return {"path": path}

    @command("workbench.board", tool=False)
    async def board(self, call: Call, args: Look) -> Board | None:
        """The worktrees, the agents and what needs the owner. Null if a wait brought nothing new."""
        if args.after and not await self.board_feed.news_after(args.after, HOLD_SECONDS):
            return None
        return self.board_builder.build()

    @command("workbench.remember", changes=True, tool=False)
    def remember(self, call: Call, args: Choices) -> dict[str, str]:
        """Keep what the workbench opens with next time."""
        for name, value in args.choices.items():
            self.store.execute("REPLACE INTO workbench_choices VALUES (?, ?)", name, value)
        return self.board_builder.choices()
