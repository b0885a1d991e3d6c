"""What the workbench and `vivactl attach` need beyond the everyday commands."""

from vivad.api.call import Call
from vivad.api.command import handles
from vivad.protocol.workbench import BOARD, OPEN, REMEMBER, Board, BoardRequest, Choices, Opened, Opening
from vivad.store.store import Store
from vivad.system.component import component
from vivad.terminals import queries
from vivad.terminals.board import BoardBuilder
from vivad.terminals.board_feed import BoardFeed
from vivad.terminals.terminal_sessions import TerminalSessions

HOLD_SECONDS = 50


@component
class WorkbenchHandlers:
    store: Store
    board_builder: BoardBuilder
    board_feed: BoardFeed
    terminals: TerminalSessions

    @handles(OPEN)
    async def open_terminal(self, call: Call, args: Opening) -> Opened:
        path = str(call.path(args.path))
        await self.terminals.open(path, args.env)
        return Opened(path)

    @handles(BOARD)
    async def board(self, call: Call, args: BoardRequest) -> Board | None:
        if args.after and not await self.board_feed.news_after(args.after, HOLD_SECONDS):
            return None
        return self.board_builder.build()

    @handles(REMEMBER)
    def remember(self, call: Call, args: Choices) -> dict[str, str]:
        for name, value in args.choices.items():
            queries.remember(self.store, name, value)
        return queries.choices(self.store)
