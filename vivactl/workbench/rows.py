"""A list that draws only the lines in sight, so that its length costs nothing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from vivactl.text import clean
from vivactl.workbench.colours import CURSOR, DIM, RESTING
from vivad.model.language import marked, tr

Span = tuple[str, str]  # text, and a Rich style
Line = tuple[Sequence[Span], Sequence[Span]]  # at the left, and at the right


@dataclass(frozen=True)
class Row:
    key: str
    value: Any
    draw: Callable[[], Sequence[Line]]
    height: int = 1


def plain_row(key: str, value: object, text: str, aside: str = "", style: str = "") -> Row:
    return Row(key, value, lambda: [([(f" {text}", style)], [(f"{aside} ", DIM)])])


class Rows(ScrollView, can_focus=False):
    """Its parent gives it the keys, by `step`."""

    class Moved(Message):
        pass

    @dataclass
    class Clicked(Message):
        rows: "Rows"

    def __init__(self, empty: str = marked("Nothing here."), id: str | None = None) -> None:
        super().__init__(id=id)
        self.empty = empty
        self.rows: list[Row] = []
        self.index = 0
        self.lit: bool | None = True  # False dims the cursor, and None hides it
        self._lines: list[tuple[int, int]] = []  # for each line, its row and its number in that row
        self._tops: list[int] = []
        self._canvas = 0, Style()

    @property
    def value(self) -> Any:
        return self.rows[self.index].value if self.rows else None

    @property
    def key(self) -> str | None:
        return self.rows[self.index].key if self.rows else None

    def fill(self, rows: list[Row], keep: bool = True) -> None:
        """The cursor stays on its row, wherever that has moved: a key must act on what the owner chose."""
        key = self.key if keep else None
        before, seen = self.index, self._in_sight()
        self.rows = rows
        self._lines = [(index, line) for index, row in enumerate(rows) for line in range(row.height)]
        self._tops = [number for number, (_, line) in enumerate(self._lines) if not line]
        self.virtual_size = Size(0, len(self._lines))
        fallback = max(min(before, len(rows) - 1), 0) if keep else 0
        self.index = next((index for index, row in enumerate(rows) if row.key == key), fallback)
        if not keep:
            self.scroll_y = self.scroll_target_y = 0
        elif self.index != before and self.lit:  # else it would scroll away from the news at the top
            self._follow()
        if not seen:  # it is hidden
            self.refresh()
        for number, (old, new) in enumerate(zip(seen, self._in_sight(), strict=True), self.scroll_offset.y):
            if old != new:  # news comes often, and most of it changes one line or none
                self.refresh_lines(number)

    def light(self, lit: bool | None) -> None:
        if lit != self.lit:
            self.lit = lit
            self.refresh()
            if lit:
                self._follow()

    def come_into_sight(self) -> None:
        """Move a hidden cursor to the lines that the owner sees, if its row has left them."""
        if (
            seen := [index for index, _ in self._lines[self.scroll_offset.y :][: self.size.height]]
        ) and self.index not in seen:
            self.go(seen[0])

    def seek(self, key: str | None) -> None:
        self.go(next((index for index, row in enumerate(self.rows) if row.key == key), self.index))

    def go(self, index: int) -> None:
        if self.rows:
            before, self.index = self.index, max(0, min(index, len(self.rows) - 1))
            for each in (before, self.index):
                self.refresh_lines(self._tops[each], self.rows[each].height)
            self._follow()
            self.post_message(self.Moved())

    def step(self, key: str) -> bool:
        """False if the key does not move a cursor."""
        page = max(self.size.height // (self.rows[-1].height if self.rows else 1) - 1, 1)
        moves = {"up": -1, "k": -1, "down": 1, "j": 1, "pageup": -page, "pagedown": page}
        moves |= {"home": -len(self.rows), "end": len(self.rows)}
        if key in moves:
            self.go(self.index + moves[key])
        return key in moves

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) and offset.y + self.scroll_offset.y < len(self._lines):
            self.go(self._lines[offset.y + self.scroll_offset.y][0])
            self.post_message(self.Clicked(self))

    def on_resize(self) -> None:
        if self.lit is not None:
            self._follow()

    def render_lines(self, crop: Region) -> list[Strip]:
        self._canvas = self.scrollable_content_region.width, self.rich_style  # both are slow to work out
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        number, (width, base) = y + self.scroll_offset.y, self._canvas
        if number >= len(self._lines):
            return strip(([(f" {tr(self.empty)}" if not number else "", DIM)], []), width, base)
        index, line = self._lines[number]
        if index == self.index and self.lit is not None:
            base += _style(CURSOR if self.lit else RESTING)
        return strip(self.rows[index].draw()[line], width, base)

    def _in_sight(self) -> list[tuple[Line, bool] | None]:
        """What each line says, and whether the cursor is on it."""
        lines = self._lines[self.scroll_offset.y :][: self.size.height]
        drawn = [(self.rows[index].draw()[line], index == self.index) for index, line in lines]
        return [*drawn, *[None] * (self.size.height - len(drawn))]

    def _follow(self) -> None:
        if self.rows and self.size.height:
            region = Region(0, self._tops[self.index], 1, self.rows[self.index].height)
            self.scroll_to_region(region, animate=False, immediate=True, x_axis=False)


def strip(line: Line, width: int, base: Style) -> Strip:
    """The right part keeps its room, up to two thirds of the line, and the left is cut to fit."""
    right = _fitted(line[1], width * 2 // 3, base)
    room = width - sum(each.cell_length for each in right)
    left = _fitted(line[0], room - 1, base)
    gap = Segment(" " * (room - sum(each.cell_length for each in left)), base)
    return Strip([*left, gap, *right], width)


def _fitted(spans: Sequence[Span], room: int, base: Style) -> list[Segment]:
    segments = []
    for given, style in spans:
        text = clean(given[:500].replace("\n", " ").replace("\t", " "))
        if room > 0 and text:
            text = text if cell_len(text) <= room else set_cell_size(text, room - 1) + "…"
            segments.append(Segment(text, base + _style(style)))
            room -= cell_len(text)
    return segments


@cache
def _style(description: str) -> Style:
    return Style.parse(description or "none")
