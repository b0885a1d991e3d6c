"""The database as the daemon uses it: its tables and transactions, with the journal, notices and settings in it."""

import asyncio
import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TypeVar

from sqlite_utils import Database

from vivad.model.places import Worktree
from vivad.model.redaction import Secrets
from vivad.model.team import Member
from vivad.store.database import read_only
from vivad.store.journal import Journal
from vivad.store.notices import Notices
from vivad.store.settings import Settings
from vivad.store.transactions import Transactions
from vivad.system.background import Background

T = TypeVar("T")


class Store(Transactions):
    def __init__(self, db: Database, background: Background | None = None) -> None:
        super().__init__(db)
        self._background = background or Background()
        self.path = Path(self.value("SELECT file FROM pragma_database_list"))
        self.secrets = Secrets()
        self.journal = Journal(self, self.secrets)
        self.notices = Notices(self, self.journal, self.secrets)
        self.settings = Settings(self, self.journal)
        # Inside the transaction that gives a worktree another candidate, or other flags on it.
        self.on_candidate: list[Callable[[Worktree], object]] = []
        # Inside the transaction of any other change to a task's result that no run or check brings. It gets the id.
        self.on_standing: list[Callable[[str], object]] = []

    def note_standing(self, task_id: str) -> None:
        for step in self.on_standing:
            step(task_id)

    def persist_soon(self, change: Callable[[], object]) -> None:
        """`persist`, for a caller that cannot wait."""
        self._background.spawn(self.persist(change))

    async def read_aside(self, read: Callable[[sqlite3.Connection], T]) -> T:
        """Call `read` in a thread, on one snapshot of the database."""

        def work() -> T:
            with closing(read_only(self.path)) as db:
                db.execute("BEGIN")
                return read(db)

        return await asyncio.to_thread(work)

    def team(self) -> list[Member]:
        """The members who have not retired."""
        return self[Member].where("retired_at IS NULL ORDER BY rowid")

    def member_name(self, member_id: str) -> str:
        return str(self.value("SELECT name FROM members WHERE id = ?", member_id))

    def task_title(self, task_id: str) -> str:
        return str(self.value("SELECT title FROM tasks WHERE id = ?", task_id))
