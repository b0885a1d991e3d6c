"""A screen with a list on the left, and the chosen item in full on the right."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from textual.containers import Horizontal

from vivactl.client import Refusal
from vivactl.workbench.bench import Bench
from vivactl.workbench.dialogs import Dialog, Section, Text, document
from vivactl.workbench.rows import Row, Rows
from vivad.model.language import marked, tr

Handler = Callable[[Bench, Any], Awaitable[object]]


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
    load: Callable[[Bench], Awaitable[list[Row]]]
    describe: Callable[[Bench, Any], Awaitable[list[Section]]]
    verbs: list[Verb] = field(default_factory=list)

    async def open(self, bench: Bench) -> None:
        if chosen := await bench.dialog(await bench.query_one(Browser).begin(self)):
            verb, item = chosen
            await verb.run(bench, item)


class Browser(Dialog[tuple[Verb, Any]]):
    def __init__(self, bench: Bench) -> None:
        self._bench, self._rows, self._text = bench, Rows(marked("None.")), Text()
        self._page: Page
        self._listed = ""  # the version of the board that the list is at least as new as
        self._described: tuple[str, object] | None = None  # the same for the text, and the row that it is of
        self._renewing, self._listing = False, asyncio.Lock()
        super().__init__(Horizontal(self._rows, self._text))

    async def begin(self, page: Page) -> "Browser":
        self._listed, rows = self._bench.board.version, await page.load(self._bench)
        self._page, self._described = page, None
        self.frame(tr(page.title), *((verb.key, tr(verb.label)) for verb in page.verbs), ("pagedown", tr("read on")))
        self._rows.fill(rows, keep=False)
        self._text.show(document())
        self.hear_news()
        return self

    def on_rows_moved(self) -> None:
        self.hear_news()

    def hear_news(self) -> None:
        if not self._renewing:
            self._renewing = True
            self.run_worker(self._renew())

    def press(self, key: str) -> None:
        verb, item = next((verb for verb in self._page.verbs if verb.key == key), None), self._rows.value
        if verb and (item or not verb.needs_item):
            if verb.leaves:
                self.close((verb, item))
            else:
                self._bench.perform(self._apply(verb, item))
        elif key in ("pageup", "pagedown", " "):
            self._text.step(key)
        elif not self._rows.step(key):
            super().press("escape" if key == "q" else key)

    async def _apply(self, verb: Verb, item: Any) -> None:
        """The next key must find the list as this one has left it."""
        await verb.run(self._bench, item)
        await self._list()
        self._described = None
        self.hear_news()

    async def _list(self) -> None:
        async with self._listing:  # or a slow, older answer would replace a newer one
            page, version = self._page, self._bench.board.version
            rows = await page.load(self._bench)
            if page is self._page:
                self._listed = version
                self._rows.fill(rows)

    async def _renew(self) -> None:
        """One round at a time, however fast the news comes."""
        while self.answer and self._described != (self._bench.board.version, self._rows.key):
            page, version, key = self._page, self._bench.board.version, self._rows.key
            try:
                if self._listed != version:
                    await self._list()
                key, item = self._rows.key, self._rows.value
                sections = await self._page.describe(self._bench, item) if item else [("", tr(self._page.empty))]
            except Refusal as refusal:
                sections = [("", refusal.told())]
            if page is self._page and key == self._rows.key:
                self._text.show(document(*sections), keep_place=bool(self._described and self._described[1] == key))
                self._described = version, key
        self._renewing = False
