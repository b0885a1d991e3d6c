"""Dialogs that choose from a list, confirm, or show a text."""

from collections.abc import Sequence
from typing import Any, TypeVar

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.message import Message
from textual.screen import ModalScreen
from textual.strip import Strip
from textual.widget import Widget
from textual.widgets import Input, Static

from vivactl.text import cell, clean
from vivactl.workbench.colours import ACCENT, FAINT
from vivactl.workbench.hints import Hint, Hints
from vivactl.workbench.rows import Rows, plain_row

T = TypeVar("T")
CHOICES_IN_SIGHT = 14
BEHIND = Style.parse(FAINT)
Section = tuple[str, object]  # a heading, and what stands below it


class Dialog(ModalScreen[T | None]):
    """Escape gives None. One in which nothing has the focus is handed its keys directly, by `on_key`."""

    class Stays(Message):
        """Enter has not closed it, so the keys typed since are its own."""

    def __init__(self, title: str, *hints: Hint) -> None:
        super().__init__()
        self._heading = title
        self.behind: list[str] = []
        self.hints = Hints(self.press, [*hints, ("escape", "close")])

    def parts(self) -> list[Widget]:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        box = Vertical(*self.parts(), self.hints, classes="box")
        box.border_title = Content(cell(self._heading))
        yield box

    def render_line(self, y: int) -> Strip:
        """A faint picture of the workbench. A translucent screen would take three times as long to draw."""
        text = self.behind[y] if y < len(self.behind) else ""
        return Strip([Segment(text, BEHIND)]).adjust_cell_length(self.size.width, BEHIND)

    def on_key(self, event: events.Key) -> None:
        name = event.character if event.is_printable and event.character else event.key
        self.press("escape" if name == "ctrl+c" else name)

    def press(self, key: str) -> None:
        if key == "escape":
            self.close(None)

    def close(self, result: T | None) -> None:
        if self.is_active:
            self.dismiss(result)


class Picker(Dialog[Any]):
    """A choice is its text, a note beside it, and the value to give. Typing keeps those that hold every word."""

    def __init__(self, title: str, choices: Sequence[tuple[str, str, Any]]) -> None:
        super().__init__(title, ("↑↓", "move"), ("enter", "choose"))
        self._choices = choices
        self._input, self._rows = Input(placeholder="Type to filter", compact=True), Rows("Nothing matches.")
        self._input.cursor_blink = False
        self._rows.styles.height = max(min(len(choices), CHOICES_IN_SIGHT), 1)
        self._rows.show_vertical_scrollbar = len(choices) > CHOICES_IN_SIGHT  # found out later, it costs a second paint
        self._query: str | None = None
        self._filter()

    def parts(self) -> list[Widget]:
        return [self._input, self._rows]

    def on_input_changed(self) -> None:
        self._filter()

    def on_rows_clicked(self) -> None:
        self.press("enter")

    def press(self, key: str) -> None:
        self._filter()
        if key == "enter" and self._rows.rows:
            self.close(self._rows.value)
        elif key == "enter":
            self.post_message(self.Stays())
        elif key in ("up", "down", "pageup", "pagedown"):
            self._rows.step(key)
        else:
            super().press(key)

    def _filter(self) -> None:
        if (query := self._input.value.casefold()) != self._query:
            self._query = query
            found = [c for c in self._choices if all(word in f"{c[0]} {c[1]}".casefold() for word in query.split())]
            found.sort(key=lambda choice: not choice[0].casefold().startswith(query))
            self._rows.fill([plain_row(text, value, text, note) for text, note, value in found], keep=False)


class Text(VerticalScroll, can_focus=False):
    def __init__(self, content: Content) -> None:
        self.body = Static(content)
        super().__init__(self.body)

    def step(self, key: str) -> None:
        page = self.size.height - 1
        if lines := {"up": -1, "k": -1, "down": 1, "j": 1, "pageup": -page, "pagedown": page, " ": page}.get(key):
            self.scroll_relative(y=lines, animate=False)


class Reader(Dialog[bool]):
    """With `verb` it asks, and only `y` agrees: a stray Enter must not."""

    AUTO_FOCUS = ""

    def __init__(self, title: str, content: Content, verb: str | None = None, wide: bool = False) -> None:
        super().__init__(title, *([("y", verb)] if verb else []))
        self.set_class(wide, "wide")
        self._text, self._asks = Text(content), verb is not None

    def parts(self) -> list[Widget]:
        return [self._text]

    def press(self, key: str) -> None:
        if key == "y" and self._asks:
            self.close(True)
        elif key in ("escape", "n", "q") or (key == "enter" and not self._asks):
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
            parts.append(Content.assemble(title, clean(text[:20_000]).rstrip().expandtabs(4)))
    return Content("\n\n").join(parts)
