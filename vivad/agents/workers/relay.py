"""Carries a refreshed login between the owner and the live runs, as soon as a file changes."""

import asyncio
import os
from collections.abc import Mapping
from pathlib import Path

import structlog

from viva_supervisor.system import Events
from vivad.agents.workers.home import login_uses
from vivad.agents.workers.logins import Use, reclaim, settle

log = structlog.get_logger()
# Lets a CLI finish writing, and bounds the work that a run can cause.
PAUSE_SECONDS = 0.02


class LoginRelay:
    """A run is known by the folder of its CLI."""

    def __init__(self) -> None:
        self._live: dict[Path, list[Use]] = {}
        self._events = Events()
        self._watches: set[int] = set()
        self._changed = False
        self._task: asyncio.Task[None] | None = None

    def started(self, home: Path) -> None:
        if uses := login_uses(home):
            self._live[home] = uses
            self._wake()

    async def ended(self, home: Path) -> None:
        if uses := self._live.pop(home, None):
            self._wake()
            await asyncio.to_thread(_carry, {home: uses})

    def _wake(self) -> None:
        self._changed = True
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._follow())

    async def _follow(self) -> None:
        while self._changed:
            await asyncio.sleep(PAUSE_SECONDS)
            self._changed = False
            self._watch()  # first, so that a change during the carrying, its own too, brings another round
            await asyncio.to_thread(_carry, dict(self._live))

    def _watch(self) -> None:
        """Afresh, since a watch stays with a file that has been replaced."""
        while self._watches:
            self._events.forget(self._watches.pop())
        uses = [use for uses in self._live.values() for use in uses]
        paths = {path for use in uses for path in (use.symlink, use.shared, use.shared and os.path.realpath(use.owner))}
        paths |= {f"{use.keychains}/any" for use in uses if use.keychains}  # a write makes a new file there
        for path in map(Path, filter(None, paths)):
            try:
                if path.is_file() and not path.is_symlink():
                    self._watches.add(self._events.on_removal(path, self._wake))
                elif path.parent.is_dir():
                    self._watches.add(self._events.on_entry(path.parent, self._wake))
            except FileNotFoundError:
                self._changed = True
            except OSError as error:  # it is still carried at each launch and end
                log.warning("login.unwatched", path=str(path), error=str(error))


def _carry(runs: Mapping[Path, list[Use]]) -> None:
    for home, uses in runs.items():
        for use in uses:
            try:
                reclaim(use, home)
            except OSError as error:
                log.warning("login.unclaimed", path=use.symlink, error=str(error))
    for shared in {use.shared for uses in runs.values() for use in uses if use.shared}:
        try:
            settle(Path(shared))
        except (OSError, ValueError) as error:
            log.error("login.unrelayed", path=shared, error=str(error))
