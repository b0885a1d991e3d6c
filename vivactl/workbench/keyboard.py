"""Where each key goes, in the order typed, so that none meant for a dialog or a shell runs as a command."""

import asyncio
import time
from typing import TYPE_CHECKING

from textual import events

from vivactl.workbench.entry import Typed
from vivactl.workbench.frame import TERMINALS
from vivad.terminals.tmux import Command

if TYPE_CHECKING:
    from vivactl.workbench.bench import Bench

PATIENCE_SECONDS = 2
_WAITING = "Still working. Your keys wait; Esc drops them."
_NAMED = ("escape", "up", "down", "left", "right", "home", "end", "pageup", "pagedown", "delete")  # tmux's names too


class Keyboard:
    def __init__(self, bench: "Bench") -> None:
        self._bench = bench
        self.away = False  # whether it is with the terminals
        self._held: list[Typed] | None = []  # typed ahead of what they are meant for
        self._since = time.monotonic()
        self._holder: object = None  # the action that they wait for
        self._alone: bool | None = None  # once that action has asked for the terminals: whether without the sidebar

    async def take(self, typed: Typed) -> None:
        bench = self._bench
        if self._held is not None:
            self._keep(self._held, typed)
        elif dialogs := bench.stage.dialogs:
            await dialogs[-1].take(typed)
            if not dialogs[-1].answer:
                self.hold(None)
        elif self.away and not bench.frame.sidebar_has_focus():  # it was on its way when the keyboard moved
            bench.frame.tmux.attempt(*_typing([typed]))
        elif isinstance(typed, events.Key):
            self.notice(away=False)
            bench.sidebar.press(typed.key, typed.character)

    def hold(self, action: object) -> None:
        self._holder, self._alone = action, None
        if self._held is None:
            self._held, self._since = [], time.monotonic()

    def drop(self, action: object) -> None:
        if action is self._holder:
            self._held = self._holder = None

    def to_terminals(self, alone: bool = False) -> None:
        """When this action ends, unless the owner has gone on to another."""
        if asyncio.current_task() is self._holder:
            self._alone = alone

    async def release(self, action: object) -> None:
        """Pass on the keys that waited. One of them may start another action, which holds the rest."""
        if action is not self._holder:
            return
        held, alone = self._held or [], self._alone
        self._bench.unsay(_WAITING)
        self._held = self._alone = None
        if alone is None:
            for typed in held:
                await self.take(typed)
        else:
            self._bench.frame.focus_terminals(alone, _typing(held))
            self.notice(away=True)

    def notice(self, away: bool) -> None:
        bench = self._bench
        if away != self.away:
            if away and self._overdue:  # the owner has given up on the sidebar, and its keys are not for the terminal
                self._held = None
            self.away = away
            bench.shown = bench.shown if away else bench.frame.showing() or bench.shown
            bench.sidebar.draw()

    def _keep(self, held: list[Typed], typed: Typed) -> None:
        held.append(typed)
        if self._overdue and isinstance(typed, events.Key) and typed.key in ("escape", "ctrl+c"):
            self.drop(self._holder)
            self._bench.unsay(_WAITING)
        elif self._overdue:
            self._bench.say(_WAITING)

    @property
    def _overdue(self) -> bool:
        return time.monotonic() - self._since > PATIENCE_SECONDS


def _typing(held: list[Typed]) -> list[Command]:
    commands: list[list[str]] = []
    letters = ["send-keys", "-t", TERMINALS, "-l", "--"]
    for typed in held:
        if isinstance(typed, events.Paste):
            commands += [["set-buffer", "--", typed.text], ["paste-buffer", "-dp", "-t", TERMINALS]]
        elif typed.key in _NAMED:
            commands.append(["send-keys", "-t", TERMINALS, typed.key])
        elif typed.character and typed.character != "\0":
            if not commands or commands[-1][:-1] != letters:
                commands.append([*letters, ""])
            commands[-1][-1] += typed.character
    return [*commands]
