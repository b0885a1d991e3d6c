"""The Textual application: what it knows, how it asks the daemon, and where the keyboard is."""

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
from textual.geometry import Size
from textual.message import Message
from textual.screen import Screen

from vivactl.client import Refusal, call
from vivactl.text import clean
from vivactl.workbench import feed, lines
from vivactl.workbench.colours import THEME
from vivactl.workbench.dialogs import Dialog
from vivactl.workbench.frame import Frame
from vivactl.workbench.sidebar import Changed, Sidebar
from vivactl.workbench.terminals import Terminals, owners_environment
from vivad.model.errors import VivaError
from vivad.model.workbench import Agent, Board, Place

T = TypeVar("T")
PATIENCE_SECONDS = 2


class News(Message):
    def __init__(self, board: Board | None) -> None:
        super().__init__()
        self.board = board


class Bench(App[None], inherit_bindings=False):
    CSS_PATH = "workbench.tcss"
    ENABLE_COMMAND_PALETTE = False

    def __init__(self, home: Path, frame: str, start: str) -> None:
        super().__init__()
        self.frame, self.terminals = Frame(home, frame), Terminals(home)
        self.board, self.connected = Board(), False
        self.workspace = ""  # an id, or nothing for all
        self.shown = start  # the folder whose terminals are on the right
        self.away = False  # whether the keyboard is with the terminals
        self.failure: BaseException | None = None
        self.sidebar = Sidebar(self)
        self._held: list[events.Key] | None = []  # keys typed ahead of what they are meant for
        self._held_since = time.monotonic()
        self._holder: object = None  # the task whose end releases them
        self._covered: list[str] = []  # while a dialog fills the frame: the lines that it hides
        self.animation_level = "none"
        self.register_theme(THEME)
        self.theme = THEME.name

    def get_line_filters(self) -> Sequence[LineFilter]:
        """No ANSI colour is used here, so only NO_COLOR needs the filters, which cost time for every line."""
        return super().get_line_filters() if self.no_color else ()

    def get_default_screen(self) -> Screen[None]:
        return self.sidebar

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
        for screen in self.screen_stack[1:]:
            screen.post_message(Changed())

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
        """Keys are routed here, in the order typed, so that none meant for a dialog or a shell runs as a command."""
        if isinstance(event, events.Key) and not event.is_forwarded:
            await (self._route(event) if self._held is None else self._keep(self._held, event))
            return
        if isinstance(event, events.AppBlur) and not self.away and self._overdue:
            self._held = None  # the owner has given up on the sidebar, and its keys are not for the terminal
        if isinstance(event, events.AppFocus | events.AppBlur | events.MouseDown):
            self._notice_focus(away=isinstance(event, events.AppBlur))
        await super().on_event(event)

    async def _keep(self, held: list[events.Key], key: events.Key) -> None:
        held.append(key)
        if self._overdue and key.key in ("escape", "ctrl+c"):
            self._held = None
            self.clear_notifications()
        elif self._overdue:
            self.say("Still working. Your keys wait; Esc drops them.")

    async def _route(self, key: events.Key) -> None:
        if isinstance(screen := self.screen, Dialog):
            if screen.focused:
                await super().on_event(key)
            else:
                screen.on_key(key)
            if screen is not self.screen or (screen.focused and key.key in ("enter", "escape")):
                self._hold()
        elif self.away and not self.frame.sidebar_has_focus():
            self.frame.type(key.character or "")
        else:
            self._notice_focus(away=False)
            self.sidebar.press(key.key, key.character)

    def _notice_focus(self, away: bool) -> None:
        if away != self.away:
            self.away = away
            self.shown = self.shown if away else self.frame.showing() or self.shown
            self.sidebar.draw()

    async def release(self) -> None:
        """Pass on the keys that were typed ahead. One of them may start another action, which holds the rest."""
        held, self._held = self._held or [], None
        for key in held:
            await self.on_event(key)

    async def on_dialog_stays(self) -> None:
        await self.release()

    def _hold(self) -> None:
        if self._held is None:
            self._held, self._held_since = [], time.monotonic()

    @property
    def _overdue(self) -> bool:
        return time.monotonic() - self._held_since > PATIENCE_SECONDS

    def perform(self, work: Awaitable[object]) -> None:
        self._hold()
        self._holder = None
        self.run_worker(self._perform(work))

    async def _perform(self, work: Awaitable[object]) -> None:
        task = self._holder = asyncio.current_task()
        try:
            await work
        except (Refusal, VivaError) as refusal:
            self.say(f"{refusal.message}\n{refusal.hint}", error=True)
            if task is self._holder:  # what they were typed for has not come, and here they would be commands
                self._held = None
        self._uncover()
        self.call_later(self._release_after, task)

    async def _release_after(self, task: object) -> None:
        if task is self._holder:
            await self.release()

    def say(self, text: str, error: bool = False) -> None:
        self.clear_notifications()
        self.notify(clean(text), severity="error" if error else "information", timeout=10 if error else 3, markup=False)

    async def ask(self, command: str, /, **args: object) -> Any:
        return await asyncio.to_thread(partial(call, command, **args))

    async def dialog(self, screen: Dialog[T]) -> T | None:
        answer: asyncio.Future[T | None] = asyncio.get_running_loop().create_future()
        self._hold()
        with self.batch_update():
            if not self._covered:
                size, self._covered = self.frame.cover()
                self._take_size(size)
            screen.behind = self._covered
            self.clear_notifications()
            await self.push_screen(screen, answer.set_result)
        screen.call_after_refresh(self.call_later, self.release)
        result = await answer
        self._hold()
        self._holder = asyncio.current_task()
        self.set_timer(0.03, self._uncover)  # unless another dialog follows at once
        return result

    def _uncover(self) -> None:
        if self._covered and len(self.screen_stack) == 1:
            self._covered = []
            if self._driver:  # else tmux keeps what lies beyond the narrow pane, and shows it under the next dialog
                self._driver.write("\x1b[2J")
                self.sidebar.refresh()
            self._take_size(self.frame.uncover())

    def _take_size(self, size: list[int]) -> None:
        """tmux holds back its own signal of a new size for up to 250 ms."""
        self.post_message(events.Resize(Size(*size), Size(*size)))

    def to_terminals(self, alone: bool = False) -> None:
        self.frame.focus_terminals(alone)
        self._notice_focus(away=True)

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
            self.to_terminals()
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
