"""Whole tables, as the database itself describes them, for export and import."""

import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

from sqlite_utils import Database

from vivad.store.database import migrate

Row = dict[str, Any]


class Tables:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection
        self._db = Database(connection, execute_plugins=False)

    def names(self, kind: str = "table") -> list[str]:
        """Full-text indexes are of the kind `virtual`."""
        listed = self._db.query("SELECT name FROM pragma_table_list WHERE schema = 'main' AND type = ?", [kind])
        return sorted(row["name"] for row in listed if not re.match("_?sqlite_", row["name"]))

    def parents_first(self, tables: Iterable[str]) -> list[str]:
        parents = {name: {key.other_table for key in self._db.table(name).foreign_keys} - {name} for name in tables}
        return [name for name in TopologicalSorter(parents).static_order() if name in parents]

    def columns(self, table: str) -> dict[str, str]:
        """With their declared types. Generated ones are left out."""
        return {column.name: column.type.upper() for column in self._db.table(table).columns}

    def rows(self, table: str, columns: Iterable[str], where: str = "1", **parameters: object) -> Iterator[Row]:
        """In the order of the table."""
        order = "1" if self._db.execute("SELECT wr FROM pragma_table_list(?)", [table]).fetchone()[0] else "rowid"
        return self._db.query(f"SELECT {_listed(columns)} FROM {table} WHERE {where} ORDER BY {order}", parameters)

    def inserter(self, table: str) -> Callable[[Row], object]:
        """Row by row, so that a refusal has a line number. `Table.insert` would look the table up for each."""
        values = ", ".join(f":{name}" for name in self.columns(table))
        statement = f"INSERT INTO {table} ({_listed(self.columns(table))}) VALUES ({values})"
        return lambda row: self.connection.execute(statement, row)

    def migrate(self, version: int | None = None) -> None:
        self._db.commit()
        migrate(self._db, version)

    def flatten_indexes(self) -> list[str]:
        """Make plain tables of the empty full-text indexes, which could not be copied, since they keep no text."""
        for name in (names := self.names("virtual")):
            self._db.create_table(name, dict.fromkeys(self.columns(name), str), replace=True)
        return names

    @contextmanager
    def attached(self, path: Path) -> Iterator[None]:
        """As the source of `copy`. sqlite-utils' own `attach` fails on a path with a quote in it."""
        self._db.execute("ATTACH ? AS source", [str(path)])
        try:
            yield
        finally:
            self._db.execute("DETACH source")

    def copy(self, table: str, replace: bool = False) -> None:
        columns = "rowid, " * bool(self._db.table(table).virtual_table_using) + _listed(self.columns(table))
        verb = "REPLACE" if replace else "INSERT"
        self._db.execute(f"{verb} INTO main.{table} ({columns}) SELECT {columns} FROM source.{table} NOT INDEXED")

    @contextmanager
    def journal_set_aside(self) -> Iterator[None]:
        """Events that are copied meanwhile keep their numbers, and those that were there are put after them."""
        events = self._db.table("events")
        own, guard = [row | {"seq": None} for row in events.rows], events.triggers_dict["events_stay"]
        for statement in ("DROP TRIGGER events_stay", "DELETE FROM events", guard):
            self._db.execute(statement)
        yield
        events.insert_all(own)


def _listed(columns: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in columns)


@contextmanager
def scratch(path: Path, interrupted: Callable[[], bool]) -> Iterator[Tables]:
    """A new database that nothing needs after a crash."""
    path.unlink(missing_ok=True)
    path.touch(0o600)
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript("PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF; PRAGMA foreign_keys = ON")
        connection.set_progress_handler(interrupted, 10_000)
        yield Tables(connection)
        connection.commit()
