"""Requests to another machine's daemon. `vivactl status` imports this, so it stays clear of slow imports."""

import os
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from vivactl.client import HANDSHAKE, NOT_RUNNING, PATIENCE, UNREACHED, Client, Record, Refusal, typed
from vivactl.text import pasteable
from vivad.model.errors import VivaError
from vivad.model.home_paths import home_folder
from vivad.protocol.machine import BEGAN, FORWARDED, READY, SILENT, Machine, machine_folder

if TYPE_CHECKING:
    from vivad.protocol.command import Args, Command, Reply

_LEAST_SILENCE, _MOST_PACE = 0.5, 5  # seconds
# The fields of a reply in which Viva itself suggests a command.
_ADVICE = {"hint", "advice", "next", "deliver", "remedies", "allow", "note", "notes", "waiting", "why", "warnings"}


class Remote:
    """For one thread. A request that is cut off is sent again under its id, on a new connection if need be."""

    def __init__(self, machine: Machine, sets_language: bool = True) -> None:
        self.machine, self.folder = machine, machine_folder(home_folder(), machine.name)
        self._client = Client(os.path.join(self.folder, FORWARDED), patience=0)
        self._client.sets_language, self._is_compatible = sets_language, False
        self.pace = self._last_pace()
        # After a sleep an open connection may be dead. It is, if it takes longer to greet than it took to be made.
        self.silence = self._client.handshake = max(_LEAST_SILENCE, self.pace)

    def _last_pace(self) -> float:
        """The seconds that it took to connect."""
        try:
            began, ready = (os.stat(os.path.join(self.folder, each)).st_mtime for each in (BEGAN, READY))
        except OSError:
            return 0
        return min(max(ready - began, 0), _MOST_PACE)

    @property
    def met(self) -> bool:
        """Whether a request can have reached it."""
        return self._client.met

    def ask(self, command: "Command[Args, Reply]", args: "Args | None" = None) -> "Reply":
        """For the requests by which two machines work together, which takes one version on both."""
        from msgspec import to_builtins

        from vivad.protocol.ssh import require_version

        if not self._is_compatible:
            try:
                require_version(self.machine, self.call("daemon.info", {})["version"])
            except VivaError as error:
                raise Refusal(error.code, error.message, error.hint) from None
            self._is_compatible = True
        return typed(command, self.call(command.name, to_builtins(args or {})))

    def call(
        self, command: str, args: Record, id: str | None = None, cwd: str | None = None, patience: float = PATIENCE
    ) -> Any:
        id, deadline, problem = id or os.urandom(12).hex(), None, None
        is_new = False  # The connection was just made, so any silence is the daemon's.
        self._client.cwd = lambda: cwd
        while True:
            began = time.monotonic()
            try:
                answer = self._client.call(command, id, **args)
            except Refusal as refusal:
                if refusal.code != NOT_RUNNING:
                    raise self._passed_on(refusal, command) from None
            else:
                with suppress(OSError):
                    os.unlink(os.path.join(self.folder, SILENT))
                return self._advised(answer)
            lasted = time.monotonic() - began
            silent = not self._client.greeted and lasted > 0.9 * self._client.handshake
            if self._client.greeted and lasted > PATIENCE:  # It was back meanwhile, so this is another cut.
                deadline = None
            if deadline is not None:
                if not self.met or time.monotonic() > deadline:
                    raise problem or (self._silent() if silent and not is_new else self._not_running())
                time.sleep(0.2)
            problem, self._client.handshake = self._connect(afresh=silent), HANDSHAKE
            is_new = silent
            if problem and not self.met:
                raise problem
            deadline = deadline or time.monotonic() + patience

    def _passed_on(self, refusal: Refusal, command: str) -> Refusal:
        if (refusal.code, refusal.message) == ("USAGE", f"there is no command {command!r}"):
            from vivad.protocol.ssh import UPGRADE

            return Refusal("CONFLICT", f"{self.machine.name} has another Viva, without `{command}`", UPGRADE)
        return Refusal(refusal.code, refusal.message, self._advised(refusal.hint, True))

    def _connect(self, afresh: bool) -> Refusal | None:
        from vivactl.machines.link import Link

        try:
            Link(self.machine).connect(afresh)
        except VivaError as error:
            return Refusal(UNREACHED, error.message, error.hint)
        return None

    def _silent(self) -> Refusal:
        from vivad.protocol.ssh import silent_for

        error = silent_for(self.machine, HANDSHAKE)
        return Refusal(UNREACHED, error.message, error.hint)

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
