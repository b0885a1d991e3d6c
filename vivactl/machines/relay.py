"""What becomes of each request under `--machine`."""

import threading
from typing import Any

from vivactl.client import Record
from vivactl.machines.remote import Remote
from vivad.protocol.machine import Machine

# They name no path, and are the ones that are asked most often.
_PLAIN = {"status", "report", "logs", "wait", "show", "why", "diff", "events"}


class Relay(threading.local):
    def __init__(self, machine: Machine) -> None:
        self._remote = Remote(machine)

    def call(self, command: str, id: str | None, args: Record, patience: float) -> Any:
        remote = self._remote
        if command in _PLAIN:
            return remote.call(command, args, id, patience=patience)
        if command in ("land", "deliver"):
            from vivactl.machines.homeward import bring_home

            return bring_home(remote, command, args)
        if command in ("issue", "pr"):
            from vivactl.machines.from_github import take_up

            return take_up(remote, command, args)
        if command in ("web.start", "web.revoke", "web.stop"):
            from vivactl.machines.web import through_forward

            return through_forward(remote, remote.call(command, args, id))
        from vivactl.machines.paths import Translation
        from vivactl.machines.unanswered import lasting_id

        translation = Translation(remote)
        args = translation.of(command, args)
        with lasting_id(remote, command, [args, translation.cwd]) as lasting:
            return remote.call(command, args, id or lasting, translation.cwd, patience)
