"""The Textual application: what it knows, how it asks the daemon, and how an action runs."""

import asyncio
import threading
import time
from collections.abc import Awaitable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from textual import events
from textual.app import App
from textual.filter import LineFilter
from textual.message import Message
from textual.screen import Screen

from vivactl.client import Refusal, call
from vivactl.text import clean
from vivactl.workbench import feed, lines
from vivactl.workbench.browser import Browser
from vivactl.workbench.colours import THEME
from vivactl.workbench.dialogs import Dialog, Picker, Reader
from vivactl.workbench.forms import Form
from vivactl.workbench.frame import Frame
from vivactl.workbench.keyboard import Keyboard
from vivactl.workbench.sidebar import Sidebar
from vivactl.workbench.stage import Stage
from vivactl.workbench.terminals import Terminals, owners_environment
from vivad.model.errors import VivaError
from vivad.model.workbench import Agent, Board, Place

T = TypeVar("T")
GLANCE_SECONDS = 1.5
CLICK_TURNS = 20  # of the loop, in which a click passes from widget to widget. The next key must not overtake it


class News(Message):
    def __init__(self, board: Board | None) -> None:
        super().__init__()
        self.board = board


class Bench(App[None], inherit_bindings=False):
    CSS_PATH = "workbench.tcss"
    ALLOW_SELECT = ENABLE_COMMAND_PALETTE = False

    def __init__(self, home: Path, frame: str, start: str) -> None:
        super().__init__()
        self.frame, self.terminals = Frame(home, frame), Terminals(home)
        self.board, self.connected = Board(), False
        self.workspace = ""  # an id, or nothing for all
        self.shown = start  # the folder whose terminals are on the right
        self.failure: BaseException | None = None
        self.keyboard, self.sidebar = Keyboard(self), Sidebar(self)
        self.stage = Stage(self.frame, self.sidebar, Picker(), Reader(), Form(), Browser(self))
        self._said = "", 0.0  # the message in sight, and since when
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

    def on_news(self, news: News) -> None:
        before, self.board, self.connected = self.board, news.board or self.board, news.board is not None
        if self.board.key != before.key:
            self.frame.bind(self.board.key, before.key)
        if not before.version:
            self.workspace = self.board.workspace
            self.perform(self.open_place(self.shown, stay=True))
        self.draw()
        for dialog in self.stage.dialogs:
            dialog.hear_news()

    async def catch_up(self) -> None:
        """Take in what an action has just changed, ahead of the feed."""
        self.on_news(News(msgspec.convert(await self.ask("workbench.board"), Board)))

    def draw(self) -> None:
        if self.workspace not in self.board.workspaces:
            self.workspace = ""
        name = self.board.workspaces.get(self.workspace, "All workspaces")
        self.sidebar.draw()
        self.frame.top(*lines.top_bar(self.board, name, self.connected))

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

    def perform(self, work: Awaitable[object]) -> None:
        self.keyboard.hold(None)
        self.run_worker(self._perform(work))

    async def _perform(self, work: Awaitable[object]) -> None:
        self.keyboard.hold(task := asyncio.current_task())
        try:
            await work
        except (Refusal, VivaError) as refusal:
            self.say(f"{refusal.message}\n{refusal.hint}", error=True)
            self.keyboard.drop(task)  # what they were typed for has not come, and here they would be commands
        self.stage.settle()
        self.call_later(self.keyboard.release, task)

    def say(self, text: str, error: bool = False) -> None:
        self._said = text, time.monotonic()
        self.clear_notifications()
        self.notify(clean(text), severity="error" if error else "information", timeout=30 if error else 8, markup=False)

    def unsay(self, text: str | None = None) -> None:
        """Take this message away, or any that has been there long enough to be seen."""
        said, since = self._said
        if said and (text == said if text else time.monotonic() - since > GLANCE_SECONDS):
            self._said = "", since
            self.clear_notifications()

    async def ask(self, command: str, /, **args: object) -> Any:
        return await asyncio.to_thread(partial(call, command, **args))

    async def dialog(self, dialog: Dialog[T]) -> T | None:
        task = asyncio.current_task()
        self.clear_notifications()
        self.keyboard.hold(task)
        answer = self.stage.open(dialog)
        self.call_later(self.keyboard.release, task)
        result = await answer
        self.keyboard.hold(task)
        self.set_timer(0.02, self.stage.settle)  # unless the action ends, or opens another dialog, at once
        return result

    def place(self, path: str | None) -> Place | None:
        return next((place for place in self.board.places if place.path == path), None)

    async def open_terminals(self, path: str) -> None:
        await self.ask("terminal.open", path=path, env=owners_environment())

    async def open_place(self, path: str, stay: bool = False) -> None:
        """Terminals that are open are shown without the daemon, so switching works while it is down."""
        if not self.frame.show(path):
            await self.open_terminals(path)
            self.frame.show(path)
        self.shown, place = path, self.place(path)
        self.enter((self.workspace and place and place.workspace_id) or self.workspace)
        self.sidebar.seek_place(path)
        if not stay:
            self.keyboard.to_terminals()
        self.remember(path=path)

    async def open_agent(self, agent: Agent) -> None:
        """Its terminal, or else its log, among the tabs of the folder where it works."""
        if agent.path is None:
            self.say(f"It has not started: {agent.note}")
        else:
            await self.open_run(agent.id, agent.path, agent.member)

    async def open_run(self, id: str, path: str, member: str) -> None:
        path = path if Path(path).is_dir() else self.shown  # the log outlasts the worktree
        if not self.terminals.reveal(id):
            await self.open_terminals(path)
            self.terminals.view(path, f"{member} log", id, ["logs", id, "--follow"])
        await self.open_place(path)

    def enter(self, workspace: str) -> None:
        if workspace != self.workspace:
            self.workspace = workspace
            self.run_worker(self._mention("workspace.use", id=workspace or "all"))
        self.draw()

    def remember(self, **choices: str) -> None:
        if changed := choices.items() - self.board.choices.items():
            self.board.choices.update(changed)
            self.run_worker(self._mention("workbench.remember", choices=choices))

    async def _mention(self, command: str, /, **args: object) -> None:
        with suppress(Refusal):  # moving about must work without the daemon
            await self.ask(command, **args)

    def _handle_exception(self, error: Exception) -> None:
        self.failure = getattr(error, "error", error)  # Textual would print it in a pane that is about to go
        super()._handle_exception(error)
