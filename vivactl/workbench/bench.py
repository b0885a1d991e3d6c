"""What actions work with: the board, the daemon, the dialogs and the terminals."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, Protocol, TypeVar

from textual.app import App
from textual.content import Content
from textual.message import Message

from vivactl.client import Refusal, ask
from vivactl.text import clean
from vivactl.workbench import lines
from vivactl.workbench.dialogs import Chooser, Dialog, Option, Picker, Reader, Section, document
from vivactl.workbench.forms import Field, Form, Values
from vivactl.workbench.frame import Frame
from vivactl.workbench.keyboard import Keyboard
from vivactl.workbench.stage import Stage
from vivactl.workbench.terminals import Terminals, owners_environment
from vivad.model.errors import VivaError
from vivad.model.language import retold, tr
from vivad.protocol.command import Args, Command, Reply
from vivad.protocol.workbench import BOARD, OPEN, REMEMBER, Agent, Board, Choices, Opening, Place
from vivad.protocol.workspace import USE, OneWorkspace

T = TypeVar("T")
GLANCE_SECONDS = 1.5


class News(Message):
    def __init__(self, board: Board | None) -> None:
        super().__init__()
        self.board = board


class Lists(Protocol):
    """The sidebar, as far as actions move it."""

    def draw(self) -> None: ...
    def seek_place(self, path: str) -> None: ...
    def point_at_places(self) -> None: ...


class Bench(App[None], inherit_bindings=False):
    sidebar: Lists
    stage: Stage
    keyboard: Keyboard

    def __init__(self, home: Path, frame: str, start: str) -> None:
        super().__init__()
        self.frame, self.terminals = Frame(home, frame), Terminals(home)
        self.board, self.connected = Board(), False
        self.workspace = ""  # an id, or nothing for all
        self.shown = start  # the folder whose terminals are on the right
        self._said = "", 0.0  # the message in sight, and since when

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
        self.on_news(News(await self.ask(BOARD)))

    def draw(self) -> None:
        if self.workspace not in self.board.workspaces:
            self.workspace = ""
        name = self.board.workspaces.get(self.workspace, tr("All workspaces"))
        self.sidebar.draw()
        self.frame.top(*lines.top_bar(self.board, name, self.connected))

    def perform(self, work: Awaitable[object]) -> None:
        self.keyboard.hold(None)
        self.run_worker(self._perform(work))

    async def _perform(self, work: Awaitable[object]) -> None:
        self.keyboard.hold(task := asyncio.current_task())
        try:
            await work
        except (Refusal, VivaError) as refusal:
            self.say(f"{retold(refusal.message)}\n{retold(refusal.hint)}", error=True)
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

    async def ask(self, command: Command[Args, Reply], args: Args | None = None) -> Reply:
        return await asyncio.to_thread(ask, command, args)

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

    async def pick(self, title: str, options: Sequence[Option]) -> Any:
        return await self.dialog(self.query_one(Picker).begin(title, options))

    async def read(self, title: str, content: Content, verb: str | None = None, wide: bool = False) -> bool:
        return bool(await self.dialog(self.query_one(Reader).begin(title, content, verb, wide)))

    async def choose(self, title: str, content: Content, keys: Mapping[str, str]) -> str | None:
        self.keyboard.drop(asyncio.current_task())  # a key typed before the text was there decides nothing
        return await self.dialog(self.query_one(Chooser).begin(title, content, keys))

    async def confirm(self, title: str, verb: str, *sections: Section) -> bool:
        return await self.read(title, document(*sections), verb)

    async def fill(
        self, title: str, verb: str, fields: list[Field], send: Callable[[Values], Awaitable[T]], intro: str = ""
    ) -> T | None:
        """What `send` gives, or None if the owner closed the form."""
        form, problem = self.query_one(Form), ""
        while (values := await self.dialog(form.begin(title, verb, fields, intro, problem))) is not None:
            try:
                return await send(values)
            except Refusal as refusal:
                problem = refusal.told()
            for each in fields:
                each.value = values[each.name]
        return None

    def place(self, path: str | None) -> Place | None:
        return next((place for place in self.board.places if place.path == path), None)

    async def open_terminals(self, path: str) -> None:
        await self.ask(OPEN, Opening(path, owners_environment()))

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
        self.remember("path", path)

    async def open_agent(self, agent: Agent) -> None:
        """Its terminal, or else its log, among the tabs of the folder where it works."""
        if agent.path is None:
            self.say(tr("It has not started: {why}", why=retold(agent.note)))
        else:
            await self.open_run(agent.id, agent.path, agent.member)

    async def open_run(self, id: str, path: str, member: str) -> None:
        path = path if Path(path).is_dir() else self.shown  # the log outlasts the worktree
        if not self.terminals.reveal(id):
            await self.open_terminals(path)
            self.terminals.view(path, tr("{member} log", member=member), id, ["logs", id, "--follow"])
        await self.open_place(path)

    def enter(self, workspace: str) -> None:
        if workspace != self.workspace:
            self.workspace = workspace
            self.run_worker(self._mention(USE, OneWorkspace(workspace or "all")))
        self.draw()

    def remember(self, name: Literal["path", "member"], value: str) -> None:
        if self.board.choices.get(name) != value:
            self.board.choices[name] = value
            self.run_worker(self._mention(REMEMBER, Choices({name: value})))

    async def _mention(self, command: Command[Args, Reply], args: Args) -> None:
        with suppress(Refusal):  # moving about must work without the daemon
            await self.ask(command, args)
