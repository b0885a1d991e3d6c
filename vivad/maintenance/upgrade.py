"""After an upgrade in place the daemon becomes the new version, under the same pid. It adopts the runs."""

import asyncio
import os
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NoReturn

import psutil

from viva_supervisor.system import Events, sight
from vivad import __version__
from vivad.agents.catalog.probe import probe
from vivad.agents.catalog.records import Worker
from vivad.model.language import english
from vivad.model.notice import NextStep
from vivad.protocol.events import DaemonUpgraded
from vivad.store.store import Store
from vivad.system.background import Background
from vivad.system.component import component

_DAEMON = ["-P", "-m", "vivad"]
_SITE = Path(__file__).parents[2]
# Seconds between looks at an installation that is being replaced: about half an hour in all.
_PAUSES = (*[0.5] * 20, *[3] * 20, *[30] * 60)
_LOOKS_TO_NOTICE = 40
_SUBJECT = "upgrade"


@component
class Upgrade:
    store: Store
    background: Background

    def __post_init__(self) -> None:
        self._events = Events()
        self._installed = _installation()
        self._awaiting: asyncio.Task[None] | None = None
        self.due = False
        self._reap_inherited()

    def start_afresh(self) -> None:
        """In the same process. Every part then builds its state from the database."""
        self.due = not self.background.stopping.is_set()
        self.background.stopping.set()

    def _reap_inherited(self) -> None:
        """What the old version launched is still this process's child, and would stay a zombie."""
        for child in psutil.Process().children():
            seen = sight(child.pid)
            if not (seen and self._events.on_exit(child.pid, seen.start, partial(_reap, child.pid, 0))):
                _reap(child.pid, os.WNOHANG)

    def watch(self) -> None:
        self._clear_notice()
        if self._installed:
            with suppress(OSError):  # Out of watches, `doctor` still reports the mismatch.
                self._events.on_removal(self._installed[0], self._disturbed)

    def _disturbed(self) -> None:
        if not self._awaiting or self._awaiting.done():
            self._awaiting = self.background.spawn(self._await_installation())

    async def _await_installation(self) -> None:
        """The old version serves until the new one has stopped changing and is known to load."""
        seen: tuple[Path, int, int] | None = None
        problem: str | None = None
        told: str | None = None
        for looks, pause in enumerate(_PAUSES):
            await asyncio.sleep(pause)
            before, seen, earlier = seen, _installation(), problem
            problem = english("it is not installed any more") if not seen and looks >= _LOOKS_TO_NOTICE else None
            if seen == self._installed:  # the installer took its change back
                return self._clear_notice()
            if seen and seen == before:
                new = await probe(Worker("vivad", sys.executable, probe=[*_DAEMON, "--version"]), os.environ)
                if not new.problem and _installation() == seen:
                    return await self._hand_over(new.version)
                problem = new.problem
            # A problem that is seen only once may be the installer still at work on the dependencies.
            if problem and problem == earlier != told:
                told = problem
                await self.store.persist(partial(self._tell, problem))
        return None

    def _tell(self, problem: str) -> None:
        text = english(f"Viva's installation has changed, but the daemon stays on {__version__}: {problem}")
        self.store.notices.post(
            _SUBJECT, "upgrade", text, NextStep("restart_daemon", advice=english("Install Viva again, then run"))
        )

    async def _hand_over(self, version: str | None) -> None:
        await self.store.persist(lambda: self.store.journal.append(DaemonUpgraded(__version__, version)))
        self.start_afresh()

    def _clear_notice(self) -> None:
        with self.store.transaction():
            self.store.notices.clear(_SUBJECT)


def become_new_version() -> NoReturn:
    os.execv(sys.executable, [sys.executable, *_DAEMON, *sys.argv[1:]])


def _installation() -> tuple[Path, int, int] | None:
    """Every install writes the list of its files anew, even for the same version. A checkout has none."""
    with suppress(OSError):
        for record in _SITE.glob("vivad-*.dist-info/RECORD"):
            status = record.stat()
            return record, status.st_ino, status.st_mtime_ns
    return None


def _reap(pid: int, options: int) -> None:
    with suppress(ChildProcessError):
        os.waitpid(pid, options)
