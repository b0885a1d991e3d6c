"""Transactions. A change and its event are committed together, or not at all."""

import asyncio
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import structlog
from sqlite_utils import Database

from vivad.model.errors import is_shortage
from vivad.model.team import VIVA, Actor
from vivad.store.table import R, Table

T = TypeVar("T")
log = structlog.get_logger()


def will_pass(error: Exception) -> bool:
    """Whether the database refuses a change only for now: it is busy, or short of something."""
    busy = getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")
    return isinstance(error, sqlite3.OperationalError) and (busy or is_shortage(error))


class Transactions:
    def __init__(self, db: Database) -> None:
        self.db = db
        self.actor = VIVA  # whom the events of the open transaction are attributed to
        self._tables: dict[type, Table[Any]] = {}
        self._effects: list[Callable[[], object]] = []
        self._undos: list[Callable[[], None]] = []
        self._committed = asyncio.Event()

    def __getitem__(self, record: type[R]) -> Table[R]:
        if record not in self._tables:
            self._tables[record] = Table(record, self.execute, self._on_rollback)
        return self._tables[record]

    def execute(self, sql: str, *parameters: object) -> sqlite3.Cursor:
        return self.db.execute(sql, parameters)

    def value(self, sql: str, *parameters: object) -> Any:
        row = self.execute(sql, *parameters).fetchone()
        return row and row[0]

    @contextmanager
    def transaction(self, actor: Actor | None = None) -> Iterator[None]:
        """Never await inside one. A nested one is a savepoint: it can fail without failing the whole."""
        outermost = not self.db.conn.in_transaction
        effects, undos, before = len(self._effects), len(self._undos), self.actor
        self.actor = actor or before
        try:
            with self.db.atomic() if outermost else self._savepoint():
                yield
        except BaseException:
            del self._effects[effects:]
            while len(self._undos) > undos:
                self._undos.pop()()
            raise
        finally:
            self.actor = before
        if outermost:
            self._take_effect()

    def after_commit(self, effect: Callable[[], object]) -> None:
        """Do something outside the database once the open transaction is durable."""
        self._effects.append(effect)

    async def persist(self, change: Callable[[], T]) -> T:
        """Record what has already happened. It cannot be refused, so a full disk is waited out."""
        while True:
            try:
                with self.transaction():
                    return change()
            except sqlite3.OperationalError as error:
                if not will_pass(error):
                    raise
                log.error("store.unwritable", error=str(error))
                await asyncio.sleep(1)

    async def until(self, condition: Callable[[], object], timeout: float | None = None) -> bool:
        """Wait for a condition that only a commit can bring about. False if the time ran out."""
        try:
            async with asyncio.timeout(timeout):
                while not condition():
                    await self._committed.wait()
        except TimeoutError:
            return False
        return True

    @contextmanager
    def _savepoint(self) -> Iterator[None]:
        """sqlite-utils names each one afresh, so SQLite would have to compile each."""
        self.execute("SAVEPOINT part")
        try:
            yield
        except BaseException:
            if self.db.conn.in_transaction:  # A full disk undoes the whole.
                self.execute("ROLLBACK TO part")
            raise
        finally:
            if self.db.conn.in_transaction:
                self.execute("RELEASE part")

    def _on_rollback(self, undo: Callable[[], None]) -> None:
        if self.db.conn.in_transaction:
            self._undos.append(undo)

    def _take_effect(self) -> None:
        effects, self._effects = self._effects, []
        self._undos.clear()
        for effect in effects:
            try:
                effect()
            except Exception:  # The change is durable, so the caller must not hear that it failed.
                log.exception("store.effect_failed")
        self._committed.set()
        self._committed.clear()
