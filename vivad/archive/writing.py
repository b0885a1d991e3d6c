"""One long transaction in a thread, after which the daemon starts afresh. The loop reads the old state meanwhile."""

import asyncio
import sqlite3
from collections.abc import Callable
from contextlib import closing
from typing import NoReturn, TypeVar

from sqlite_utils import Database

from vivad.maintenance.upgrade import Upgrade
from vivad.model.errors import VivaError
from vivad.model.home import Home
from vivad.store.store import Store
from vivad.system.background import Background

Loaded = TypeVar("Loaded")
Result = TypeVar("Result")
_PRAGMAS = ("synchronous", "fullfsync", "foreign_keys")
_REPLY_SECONDS = 0.1


class _Locked(VivaError, sqlite3.OperationalError):
    """A refusal to a command, and to `Store.persist` a reason to try again."""


class _Reading(Database):
    """The loop must not wait for the thread's lock."""

    def atomic(self) -> NoReturn:
        raise _Locked("CONFLICT", "an import is under way", "Try again when it has ended.")


async def write_aside(
    store: Store,
    home: Home,
    background: Background,
    upgrade: Upgrade,
    load: Callable[[sqlite3.Connection], Loaded],
    finish: Callable[[Loaded], Result],
) -> Result:
    """`load` runs in the thread. `finish` runs on the loop, and the store is then in the same transaction."""
    loop, own = asyncio.get_running_loop(), store.db
    pragmas = [f"PRAGMA {name} = {store.value(f'PRAGMA {name}')}" for name in _PRAGMAS]
    finishing = asyncio.Event()

    async def finish_in(db: sqlite3.Connection, loaded: Loaded) -> Result:
        if background.stopping.is_set():
            raise asyncio.CancelledError
        finishing.set()
        reading, store.db = store.db, Database(db, execute_plugins=False)
        try:
            return finish(loaded)
        finally:
            store.db = reading

    def write() -> Result:
        with closing(sqlite3.connect(home.database, check_same_thread=False)) as db:
            for statement in (*pragmas, "BEGIN IMMEDIATE"):
                db.execute(statement)
            db.set_progress_handler(background.stopping.is_set, 10_000)  # The daemon's end waits for this thread.
            result = asyncio.run_coroutine_threadsafe(finish_in(db, load(db)), loop).result()
            db.commit()
            return result

    with store.transaction():  # which a second import is refused
        pass
    store.db = _Reading(own.conn, execute_plugins=False)
    try:
        result = await asyncio.to_thread(write)
    except sqlite3.Error:
        if finishing.is_set():  # What `finish` did in memory no longer fits the database.
            loop.call_later(_REPLY_SECONDS, upgrade.start_afresh)
        raise
    finally:
        store.db = own
    loop.call_later(_REPLY_SECONDS, upgrade.start_afresh)
    with store.transaction():  # What `finish` left to do after the commit happens at the end of this one.
        return result
