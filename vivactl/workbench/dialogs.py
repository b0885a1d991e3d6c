"""Dialogs that choose from a list, confirm, or show a text."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any, Generic, TypeVar

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget
from textual.widgets import Static

from vivactl.text import cell, clean
from vivactl.workbench.colours import ACCENT, FAINT
from vivactl.workbench.hints import Hint, Hints
from vivactl.workbench.inputs import TextInput, Typed
from vivactl.workbench.rows import Rows, plain_row
from vivad.model.language import marked, tr

T = TypeVar("T")
CHOICES_IN_SIGHT = 14
BEHIND = Style.parse(FAINT)
Section = tuple[str, object]  # a heading, and what stands below it
LONGEST_SECTION = 20_000  # characters
Option = tuple[str, str, Any]  # its text, a note beside it, and the value to give


class Dialog(Widget, Generic[T]):
    """Escape gives None. There is one of each kind, used over and over: building one takes longer than a key may."""

    def __init__(self, *parts: Widget) -> None:
        self._hints = Hints(self.press)
        self.box = Vertical(*parts, self._hints, classes="box")
        super().__init__(self.box)
        self.behind: list[str] = []
        self.answer: asyncio.Future[T | None] | None = None  # while it is open

    def frame(self, title: str, *hints: Hint) -> None:
        self.box.border_title = Content(cell(title))
        self._hints.show([*hints, ("escape", tr("close"))])

    def render_lines(self, crop: Region) -> list[Strip]:
        """A faint picture of the workbench. A translucent layer would take three times as long to draw."""
        lines = (self.behind[y] if y < len(self.behind) else "" for y in crop.line_range)
        style = Style(dim=True) if self.app.no_color else BEHIND
        return [Strip([Segment(line, style)]).crop_extend(crop.x, crop.right, style) for line in lines]

    async def take(self, typed: Typed) -> None:
        if isinstance(typed, events.Key):
            name = typed.character if typed.is_printable and typed.character else typed.key
            self.press("escape" if name == "ctrl+c" else name)

    def press(self, key: str) -> None:
        if key == "escape":
            self.close(None)

    def close(self, result: T | None) -> None:
        if self.answer and not self.answer.done():
            self.answer.set_result(result)
        self.answer = None

    def hear_news(self) -> None:
        pass


class Picker(Dialog[Any]):
    """Typing keeps the options that hold every word."""

    def __init__(self) -> None:
        self._input, self._rows = TextInput(), Rows(marked("Nothing matches."))
        self._options: Sequence[Option] = ()
        super().__init__(self._input, self._rows)

    def on_mount(self) -> None:
        self._input.has_focus = True

    def begin(self, title: str, options: Sequence[Option]) -> "Picker":
        self.frame(title, ("↑↓", tr("move")), ("enter", tr("choose")))
        self._options = options
        self._input.begin("", tr("Type to filter"))
        self._rows.styles.height = max(min(len(options), CHOICES_IN_SIGHT), 1)
        self._filter()
        return self

    async def take(self, typed: Typed) -> None:
        if isinstance(typed, events.Key) and typed.key in ("up", "down", "pageup", "pagedown"):
            self._rows.step(typed.key)
        elif isinstance(typed, events.Key) and typed.key in ("enter", "escape", "ctrl+c"):
            await super().take(typed)
        else:
            await self._input.take(typed)
            self._filter()

    def on_rows_clicked(self) -> None:
        self.press("enter")

    def press(self, key: str) -> None:
        if key == "enter" and self._rows.rows:
            self.close(self._rows.value)
        super().press(key)

    def _filter(self) -> None:
        query = self._input.value.casefold()
        found = [o for o in self._options if all(word in f"{o[0]} {o[1]}".casefold() for word in query.split())]
        found.sort(key=lambda option: not option[0].casefold().startswith(query))
        self._rows.fill([plain_row(text, value, text, note) for text, note, value in found], keep=False)


class Text(VerticalScroll, can_focus=False):
    def __init__(self) -> None:
        self._body, self._content = Static(), Content()
        super().__init__(self._body)

    def show(self, content: Content, keep_place: bool = False) -> None:
        if not content.is_same(self._content):
            self._content = content
            self._body.update(content)
        if not keep_place:
            self.scroll_y = self.scroll_target_y = 0

    def step(self, key: str) -> None:
        page = self.size.height - 1
        if lines := {"up": -1, "k": -1, "down": 1, "j": 1, "pageup": -page, "pagedown": page, " ": page}.get(key):
            self.scroll_relative(y=lines, animate=False, immediate=True)


class Reader(Dialog[bool]):
    """With `verb` it asks, and only `y` agrees: a stray Enter must not."""

    def __init__(self) -> None:
        self._text, self._asks = Text(), False
        super().__init__(self._text)

    def begin(self, title: str, content: Content, verb: str | None, wide: bool) -> "Reader":
        self.frame(title, *([("y", verb)] if verb else []))
        self.box.styles.width, self.box.styles.margin = (80, 0) if wide else (None, None)
        self._text.show(content)
        self._asks = verb is not None
        return self

    def press(self, key: str) -> None:
        if key == "y" and self._asks:
            self.close(True)
        elif key in ("escape", "n", "q") or (key == "enter" and not self._asks):
            self.close(None)
        else:
            self._text.step(key)


class Chooser(Dialog[str]):
    """A long text across the whole frame, and a key for each thing that can be done about it."""

    def __init__(self) -> None:
        self._text = Text()
        self._keys: Mapping[str, str] = {}
        super().__init__(self._text)

    def begin(self, title: str, content: Content, keys: Mapping[str, str]) -> "Chooser":
        self.frame(title, *keys.items(), ("↑↓", tr("scroll")))
        self._text.show(content)
        self._keys = keys
        return self

    def press(self, key: str) -> None:
        if key in self._keys:
            self.close(key)
        elif key in ("escape", "q"):
            self.close(None)
        else:
            self._text.step(key)


def document(*sections: Section) -> Content:
    """Empty sections are left out. Nothing in the text is markup."""
    parts = []
    for heading, body in sections:
        text = "\n".join(map(str, body)) if isinstance(body, list) else str(body or "")
        if text.strip():
            title = (f"{cell(heading)}\n" if heading else "", f"bold {ACCENT}")
            parts.append(Content.assemble(title, clean(text[:LONGEST_SECTION]).rstrip().expandtabs(4)))
    return Content("\n\n").join(parts)
