"""A screen with a list on the left, and the chosen item in full on the right."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from textual.containers import Horizontal
from textual.widget import Widget

from vivactl.client import Refusal
from vivactl.workbench.dialogs import Dialog, Section, Text, document
from vivactl.workbench.rows import Row, Rows

if TYPE_CHECKING:
    from vivactl.workbench.bench import Bench

Handler = Callable[["Bench", Any], Awaitable[object]]


@dataclass
class Verb:
    key: str
    label: str
    run: Handler
    leaves: bool = False  # it goes to a terminal, so the page closes first
    needs_item: bool = True


@dataclass
class Page:
    title: str
    empty: str
    load: Callable[["Bench"], Awaitable[list[Row]]]
    describe: Callable[["Bench", Any], Awaitable[list[Section]]]
    verbs: list[Verb] = field(default_factory=list)

    async def open(self, bench: "Bench") -> None:
        if chosen := await bench.dialog(Browser(bench, self, await self.load(bench))):
            verb, item = chosen
            await verb.run(bench, item)


class Browser(Dialog[tuple[Verb, Any]]):
    AUTO_FOCUS = ""

    def __init__(self, bench: "Bench", page: Page, rows: list[Row]) -> None:
        super().__init__(page.title, *((verb.key, verb.label) for verb in page.verbs), ("pagedown", "read on"))
        self._bench, self._page = bench, page
        self._rows, self._text = Rows("None."), Text(document())
        self._rows.fill(rows)

    def parts(self) -> list[Widget]:
        return [Horizontal(self._rows, self._text)]

    def on_mount(self) -> None:
        self.on_rows_moved()

    def on_rows_moved(self) -> None:
        self._text.scroll_home(animate=False)
        self.run_worker(self._show(reload=False), exclusive=True, group="item")

    def on_changed(self) -> None:
        self.run_worker(self._show(reload=True), exclusive=True, group="list")

    def press(self, key: str) -> None:
        verb, item = next((verb for verb in self._page.verbs if verb.key == key), None), self._rows.value
        if verb and (item or not verb.needs_item):
            if verb.leaves:
                self.close((verb, item))
            else:
                self._bench.perform(verb.run(self._bench, item))
        elif key in ("pageup", "pagedown", " "):
            self._text.step(key)
        elif not self._rows.step(key):
            super().press("escape" if key == "q" else key)

    async def _show(self, reload: bool) -> None:
        item = self._rows.value
        try:
            if reload:
                self._rows.fill(await self._page.load(self._bench))
                item = self._rows.value
            sections = await self._page.describe(self._bench, item) if item else [("", self._page.empty)]
        except Refusal as refusal:
            sections = [("", f"{refusal.message}\n{refusal.hint}")]
        if item is self._rows.value:
            self._text.body.update(document(*sections))
