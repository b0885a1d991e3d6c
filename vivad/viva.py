"""The running daemon: what every command and part works with."""

import asyncio
import os
import sqlite3
from collections.abc import Callable, Coroutine, Iterable
from contextlib import closing
from typing import Any, TypeVar

import structlog

from viva_supervisor import Supervisor
from vivad.agents.catalog.files import Catalogs
from vivad.agents.catalog.records import Catalog
from vivad.agents.workers.keys import secret_values
from vivad.model.home import Home
from vivad.model.record import stamp
from vivad.runs.steps import Steps
from vivad.store.database import read_only
from vivad.store.journal import Journal
from vivad.store.notices import Notices
from vivad.store.settings import Settings
from vivad.store.store import Store
from vivad.system.alarms import Alarms

T = TypeVar("T")
log = structlog.get_logger()


class Viva:
    def __init__(self, home: Home, store: Store, parts: Iterable[Callable[["Viva"], object]]) -> None:
        self.home = home
        self.store = store
        self.started_at = stamp()
        self.environ = dict(os.environ)
        self.secrets: list[str] = []  # every value that must be redacted
        self.hooks = Steps()
        self.journal = Journal(store, self.secrets)
        self.notices = Notices(store, self.journal, self.hooks.noticed, self.secrets)
        self.settings = Settings(store)
        self.catalogs = Catalogs(home.config)
        self.alarms = Alarms()
        self.supervisor = Supervisor()
        self.stopping = asyncio.Event()
        self._catalog: Catalog | None = None
        self._parts: dict[object, Any] = {}
        self._tasks: set[asyncio.Task[Any]] = set()
        self.catalog()
        for make in parts:
            self._parts[make] = make(self)

    def __getitem__(self, cls: type[T]) -> T:
        found: T = self._parts[cls]
        return found

    def catalog(self) -> Catalog:
        """The catalog in force, with the owner's latest edits."""
        catalog = self.catalogs.current()
        if catalog is not self._catalog:
            self._catalog = catalog
            for engine in catalog.engines.values():
                self.keep_secret(secret_values(engine, self.environ))
        return catalog

    def keep_secret(self, values: list[str]) -> None:
        self.secrets.extend(value for value in dict.fromkeys(values) if value not in self.secrets)

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Run in the background. A failure is logged, and the daemon's end cancels it."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._reap)
        return task

    def persist_soon(self, change: Callable[[], object]) -> None:
        """`store.persist`, for a caller that cannot wait."""
        self.spawn(self.store.persist(change))

    async def read_aside(self, read: Callable[[sqlite3.Connection], T]) -> T:
        """Call `read` in a thread, on one snapshot of the database."""

        def work() -> T:
            with closing(read_only(self.home.database)) as db:
                db.execute("BEGIN")
                return read(db)

        return await asyncio.to_thread(work)

    def reconfigure(self) -> None:
        """In the transaction that changes a setting or a member."""
        for configured in self.hooks.configured:
            self.store.after_commit(configured)

    def _reap(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and task.exception():
            log.error("background.failed", exc_info=task.exception())
