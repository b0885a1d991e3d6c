"""The one screen. It shows the sidebar in its narrow pane, or else the latest dialog across the whole frame."""

import asyncio
from collections.abc import Iterable
from typing import Any, TypeVar

from textual import events
from textual.geometry import Size
from textual.screen import Screen
from textual.widget import Widget

from vivactl.workbench.dialogs import Dialog
from vivactl.workbench.frame import Frame

T = TypeVar("T")


class Stage(Screen[None], inherit_bindings=False):
    AUTO_FOCUS = ""

    def __init__(self, frame: Frame, sidebar: Widget, *dialogs: Dialog[Any]) -> None:
        super().__init__()
        self._frame, self._parts = frame, (sidebar, *dialogs)
        self._shown = sidebar
        self._opened: list[Dialog[Any]] = []
        self._covered: list[str] = []  # while a dialog fills the frame: the lines that it hides
        self._pane = Size()

    def compose(self) -> Iterable[Widget]:
        return self._parts

    @property
    def dialogs(self) -> list[Dialog[Any]]:
        """Those that are open, the latest last."""
        return [each for each in self._opened if each.answer]

    def open(self, dialog: Dialog[T]) -> asyncio.Future[T | None]:
        dialog.close(None)  # an action that the owner gave up waiting for may find it in use
        self._opened = [*self.dialogs, dialog]
        dialog.answer = answer = asyncio.get_running_loop().create_future()
        self.settle()
        return answer

    def settle(self) -> None:
        """Show what should now be seen. Until then a closed dialog stays, so that the next can follow it smoothly."""
        dialogs, size = self.dialogs, None
        if dialogs and not self._covered:
            size, self._covered = self._frame.cover()
        elif self._covered and not dialogs:
            if driver := self.app._driver:  # else tmux keeps what lies beyond the narrow pane, for the next zoom
                driver.write("\x1b[2J")
            size, self._covered = self._frame.uncover(), []
        for dialog in dialogs:
            dialog.behind = self._covered
        if (wanted := dialogs[-1] if dialogs else self._parts[0]) is not self._shown:
            self._shown.display, wanted.display, self._shown = False, True, wanted
        if size:  # tmux holds back its own signal of a new size for up to 250 ms
            self._pane = Size(*size)
            self.app.post_message(events.Resize(self._pane, self._pane))
            self.post_message(events.Resize(self._pane, self._pane))

    def on_resize(self, event: events.Resize) -> None:
        if event.size == self.outer_size:  # the application passes on, late, what `settle` has already told
            event.prevent_default()

    def checked(self, event: events.Resize) -> events.Resize:
        """A signal that was held back can bring a size that the pane no longer has."""
        if event.size != self._pane:
            self._pane = Size(*self._frame.size())
            self.refresh()
        return events.Resize(self._pane, self._pane)
