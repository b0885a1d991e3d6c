"""The Textual application: it puts the workbench's parts together, and hands them the terminal's events."""

import asyncio
import threading
from collections.abc import Sequence
from pathlib import Path

from textual import events
from textual.filter import LineFilter
from textual.screen import Screen

from vivactl.workbench import feed, keys
from vivactl.workbench.bench import Bench, News
from vivactl.workbench.browser import Browser
from vivactl.workbench.colours import THEME
from vivactl.workbench.dialogs import Chooser, Picker, Reader
from vivactl.workbench.forms import Form
from vivactl.workbench.keyboard import Keyboard
from vivactl.workbench.sidebar import Sidebar
from vivactl.workbench.stage import Stage

CLICK_TURNS = 20  # of the loop, in which a click passes from widget to widget. The next key must not overtake it


class Workbench(Bench, inherit_bindings=False):
    CSS_PATH = "workbench.tcss"
    ALLOW_SELECT = ENABLE_COMMAND_PALETTE = False

    def __init__(self, home: Path, frame: str, start: str) -> None:
        super().__init__(home, frame, start)
        self.failure: BaseException | None = None
        self.sidebar = sidebar = Sidebar(self)
        self.stage = Stage(self.frame, sidebar, Picker(), Reader(), Chooser(), Form(), Browser(self))
        self.keyboard = Keyboard(self.frame, self.stage, sidebar.press, self._keyboard_moved, self.say, self.unsay)
        self.animation_level = "none"
        self.register_theme(THEME)
        self.theme = THEME.name

    def get_line_filters(self) -> Sequence[LineFilter]:
        """No ANSI colour is used here, so only NO_COLOR needs the filters, which cost time for every line."""
        return super().get_line_filters() if self.no_color else ()

    def get_default_screen(self) -> Screen[None]:
        return self.stage

    def on_mount(self) -> None:
        deliver = lambda board: self.post_message(News(board))  # noqa: E731
        threading.Thread(target=feed.follow, args=(deliver,), daemon=True).start()
        self.set_timer(0.5, keys.pages)

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.Paste | events.MouseDown):
            self.unsay()
        if isinstance(event, events.Key | events.Paste):
            await self.keyboard.take(event)
        elif isinstance(event, events.AppFocus | events.AppBlur):  # Textual would restyle every widget
            self.keyboard.notice(away=isinstance(event, events.AppBlur))
        elif isinstance(event, events.Resize):
            await super().on_event(self.stage.checked(event))
        else:
            if isinstance(event, events.MouseDown):
                self.keyboard.notice(away=False)
            await super().on_event(event)
            if isinstance(event, events.MouseUp):
                for _ in range(CLICK_TURNS):
                    await asyncio.sleep(0)

    def _keyboard_moved(self) -> None:
        self.shown = self.shown if self.keyboard.away else self.frame.showing() or self.shown
        self.sidebar.draw()

    def _handle_exception(self, error: Exception) -> None:
        self.failure = getattr(error, "error", error)  # Textual would print it in a pane that is about to go
        super()._handle_exception(error)
