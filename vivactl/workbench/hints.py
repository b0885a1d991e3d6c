"""The keys that apply now. Each can be clicked too."""

from collections.abc import Callable, Sequence

from rich.cells import cell_len
from textual import events
from textual.strip import Strip
from textual.widget import Widget

from vivactl.workbench.colours import ACCENT, DIM
from vivactl.workbench.rows import Span, strip

Hint = tuple[str, str]  # a key, and what it does
_NAMES = {"enter": "⏎", "escape": "Esc", "tab": "Tab", "pagedown": "PgDn"}


def key_name(key: str) -> str:
    return _NAMES.get(key, key.replace("ctrl+", "^"))


class Hints(Widget):
    def __init__(self, press: Callable[[str], object]) -> None:
        super().__init__()
        self._press = press
        self._hints: Sequence[Hint] = ()

    def show(self, hints: Sequence[Hint]) -> None:
        if hints != self._hints:
            self._hints = hints
            self.refresh()

    def render_line(self, y: int) -> Strip:
        spans: list[Span] = []
        for key, label in (hint for line, _, hint in self._placed() if line == y):
            spans += [(f"{'  ' if spans else ' '}{key_name(key)}", f"bold {ACCENT}"), (f" {label}", DIM)]
        return strip((spans, []), self.size.width, self.rich_style)

    def on_click(self, click: events.Click) -> None:
        for line, columns, (key, _) in self._placed():
            if line == click.y and click.x in columns:
                self._press(key)

    def _placed(self) -> list[tuple[int, range, Hint]]:
        """Hints are dropped from the end until the rest fit, but the last one stays: it leads to all the others."""
        hints = list(self._hints)
        while (placed := _flow(hints, self.size.width)) and placed[-1][0] >= self.size.height and len(hints) > 1:
            del hints[-2]
        return placed


def _flow(hints: list[Hint], width: int) -> list[tuple[int, range, Hint]]:
    placed, line, column = [], 0, 0
    for key, label in hints:
        size = cell_len(key_name(key) + label) + 3
        if column and column + size > width:
            line, column = line + 1, 0
        placed.append((line, range(column, column + size), (key, label)))
        column += size
    return placed
