"""Backs the database up once a day, and takes care after a restore."""

import asyncio
import sqlite3
import time
from contextlib import suppress
from pathlib import Path

import structlog

from vivad.model.errors import VivaError
from vivad.model.home import Home
from vivad.model.language import english
from vivad.model.notice import NextStep
from vivad.model.settings import PAUSED
from vivad.protocol.events import DatabaseRestored
from vivad.store.backups import QUICK_SIZE, Backups, is_damage
from vivad.store.store import Store
from vivad.system.background import Background
from vivad.system.component import component

log = structlog.get_logger()

DAY = 24 * 3600
SETTLING_IN = 600  # seconds after a start or a failure, so that a backup never competes with a restart


@component
class DailyBackup:
    store: Store
    home: Home
    background: Background

    def __post_init__(self) -> None:
        self._backups = Backups(self.home)
        self._taking = asyncio.Lock()

    async def take(self, *, for_owner: bool = False) -> Path:
        async with self._taking:
            try:
                backup = await asyncio.to_thread(self._take, for_owner)
            except sqlite3.DatabaseError as error:
                if not is_damage(error):
                    raise
                # Writing on could spread the damage. Runs go on, and the next start gives the refusal.
                log.error("database.damaged", cause=str(error))
                asyncio.get_running_loop().call_later(1, self.background.stopping.set)
                raise self._backups.refusal(str(error)) from None
        with self.store.transaction():
            self.store.notices.clear("backup")
        return backup

    def _take(self, for_owner: bool = False) -> Path:
        try:
            if for_owner:
                return self._backups.take_for_owner()
            return self._backups.take(f"daily-{time.strftime('%Y-%m-%d')}")
        except sqlite3.DatabaseError as error:
            if is_damage(error):
                self._backups.suspicion.touch()
            raise

    def begin(self) -> None:
        if self._backups.restored.exists():
            self._hold_queue(self._backups.restored.read_text(errors="replace"))
            self._backups.restored.unlink()
        self.background.spawn(self._keep_up())

    def _hold_queue(self, backup: str) -> None:
        """What the backup has as queued or due may have run since, and must not run again unasked."""
        text = english(
            f"The database was restored from {backup}. The queue is paused: what it holds may have run since."
        )
        with self.store.transaction():
            self.store.settings.put(PAUSED, True)
            self.store.journal.append(DatabaseRestored(backup))
            self.store.notices.post("restored", "database", text, NextStep("resume_queue"))

    async def _keep_up(self) -> None:
        while True:
            await self._until_due()
            seen = self.store.journal.last
            try:
                await self.take()
            except (VivaError, OSError, sqlite3.DatabaseError) as error:
                log.warning("backup.failed", cause=str(error))
                with suppress(sqlite3.DatabaseError), self.store.transaction():
                    self.store.notices.post(
                        "backup", "database", english(f"The backup failed: {error}"), NextStep("take_backup")
                    )
                seen = self.store.journal.last
            await self._until_changed(seen)

    async def _until_due(self) -> None:
        """The timer stands still while the machine sleeps, so each commit is a reason to look at the clock too."""
        newest = max((path.stat().st_mtime for path in self._backups.all()), default=0)
        wait = min(max(newest + DAY - time.time(), SETTLING_IN), DAY)
        due = time.time() + wait
        await self.store.until(lambda: time.time() >= due, wait)

    async def _until_changed(self, seen: int) -> None:
        await self.store.until(lambda: self.store.journal.last > seen)

    def take_at_close(self) -> None:
        if self._taking.locked() or self._backups.suspicion.exists():
            return
        try:
            if self.home.database.stat().st_size <= QUICK_SIZE:
                self._take()
        except (OSError, sqlite3.DatabaseError) as error:
            log.warning("backup.failed", cause=str(error))
