"""Requests to another machine's daemon. `vivactl status` imports this, so it stays clear of slow imports."""

import os
import time
from typing import TYPE_CHECKING, Any

from vivactl.client import NOT_RUNNING, PATIENCE, Client, Record, Refusal, typed
from vivactl.text import pasteable
from vivad.model.errors import VivaError
from vivad.model.home_paths import home_folder
from vivad.protocol.machine import FORWARDED, Machine, machine_folder

if TYPE_CHECKING:
    from vivad.protocol.command import Args, Command, Reply

UNREACHED = "MACHINE_UNREACHABLE"
_SILENCE = 3  # seconds without a greeting, after which the connection is taken for dead
# The fields of a reply in which Viva itself suggests a command.
_ADVICE = {"hint", "advice", "next", "deliver", "remedies", "allow", "note", "notes", "waiting", "why", "warnings"}


class Remote:
    """For one thread. A request that is cut off is sent again under its id, on a new connection if need be."""

    def __init__(self, machine: Machine, sets_language: bool = True) -> None:
        self.machine, self.folder = machine, machine_folder(home_folder(), machine.name)
        self._client = Client(os.path.join(self.folder, FORWARDED), patience=0)
        self._client.sets_language = sets_language

    @property
    def met(self) -> bool:
        """Whether a request can have reached it."""
        return self._client.met

    def ask(self, command: "Command[Args, Reply]", args: "Args | None" = None) -> "Reply":
        from msgspec import to_builtins

        return typed(command, self.call(command.name, to_builtins(args or {})))

    def call(
        self, command: str, args: Record, id: str | None = None, cwd: str | None = None, patience: float = PATIENCE
    ) -> Any:
        id, deadline, problem = id or os.urandom(12).hex(), None, None
        self._client.cwd = lambda: cwd
        while True:
            began = time.monotonic()
            try:
                return self._advised(self._client.call(command, id, **args))
            except Refusal as refusal:
                if refusal.code != NOT_RUNNING:
                    raise Refusal(refusal.code, refusal.message, self._advised(refusal.hint, True)) from None
            if deadline is not None:
                if not self.met or time.monotonic() > deadline:
                    raise problem or self._not_running()
                time.sleep(0.2)
            problem = self._connect(afresh=not self._client.greeted and time.monotonic() - began > _SILENCE)
            if problem and not self.met:
                raise problem
            deadline = deadline or time.monotonic() + patience

    def _connect(self, afresh: bool) -> Refusal | None:
        from vivactl.machines.link import Link

        try:
            Link(self.machine).connect(afresh)
        except VivaError as error:
            return Refusal(UNREACHED, error.message, error.hint)
        return None

    def _not_running(self) -> Refusal:
        name = self.machine.name
        hint = f"Start it with `vivactl --machine {name} daemon start`. Its sshd must allow forwarding."
        return Refusal(NOT_RUNNING, f"the daemon on {name} is not running, or does not answer", hint)

    def _advised(self, value: Any, is_advice: bool = False) -> Any:
        if isinstance(value, dict):
            return {name: self._advised(each, name in _ADVICE) for name, each in value.items()}
        if isinstance(value, list):
            return [self._advised(each, is_advice) for each in value]
        return pasteable(value, self.machine.name) if is_advice and isinstance(value, str) else value
