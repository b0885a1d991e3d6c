"""Where each key goes, in the order typed, so that none meant for a dialog or a shell runs as a command."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass

from textual import events

from vivactl.workbench.frame import TERMINALS, Frame
from vivactl.workbench.inputs import Typed
from vivactl.workbench.stage import Stage
from vivad.model.language import marked, tr
from vivad.protocol.tmux import Command

PATIENCE_SECONDS = 2
_WAITING = marked("Still working. Your keys wait; Esc drops them.")
_NAMED = ("escape", "up", "down", "left", "right", "home", "end", "pageup", "pagedown", "delete")  # tmux's names too


@dataclass
class Keyboard:
    frame: Frame
    stage: Stage
    press: Callable[[str, str | None], None]  # a key for the sidebar
    moved: Callable[[], None]
    say: Callable[[str], None]
    unsay: Callable[[str], None]

    def __post_init__(self) -> None:
        self.away = False  # whether it is with the terminals
        self._held: list[Typed] | None = []  # typed ahead of what they are meant for
        self._since = time.monotonic()
        self._holder: object = None  # the action that they wait for
        self._alone: bool | None = None  # once that action has asked for the terminals: whether without the sidebar

    async def take(self, typed: Typed) -> None:
        if self._held is not None:
            self._keep(self._held, typed)
        elif dialogs := self.stage.dialogs:
            await dialogs[-1].take(typed)
            if not dialogs[-1].answer:
                self.hold(None)
        elif self.away and not self.frame.sidebar_has_focus():  # it was on its way when the keyboard moved
            self.frame.tmux.attempt(*_typing([typed]))
        elif isinstance(typed, events.Key):
            self.notice(away=False)
            self.press(typed.key, typed.character)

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
        self.unsay(tr(_WAITING))
        self._held = self._alone = None
        if alone is None:
            for typed in held:
                await self.take(typed)
        else:
            self.frame.focus_terminals(alone, _typing(held))
            self.notice(away=True)

    def notice(self, away: bool) -> None:
        if away != self.away:
            if away and self._overdue:  # the owner has given up on the sidebar, and its keys are not for the terminal
                self._held = None
            self.away = away
            self.moved()

    def _keep(self, held: list[Typed], typed: Typed) -> None:
        held.append(typed)
        if self._overdue and isinstance(typed, events.Key) and typed.key in ("escape", "ctrl+c"):
            self.drop(self._holder)
            self.unsay(tr(_WAITING))
        elif self._overdue:
            self.say(tr(_WAITING))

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
