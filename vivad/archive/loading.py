"""Reads an export into a scratch database of the export's own schema, migrates that, and checks the result."""

import sqlite3
from collections.abc import Callable
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec

from vivad.archive.attachments import content_of, copy_in
from vivad.archive.catalogs import checked_entry, shipped_catalog
from vivad.archive.lines import ATTACHMENTS, CATALOG, MANIFEST, damaged, file_of, read_lines, read_manifest
from vivad.archive.masked import disarmed
from vivad.archive.policy import COMMANDS, PLACES, name_of
from vivad.archive.schema import Shape, shapes
from vivad.knowledge.queries import index_entry, index_passage
from vivad.knowledge.records import KnowledgeEntry
from vivad.model.home import Home
from vivad.model.redaction import MASK
from vivad.model.settings import SETTINGS
from vivad.store.bulk import Row, Tables, scratch
from vivad.store.journal import Event


class Loader:
    def __init__(self, home: Home, folder: Path) -> None:
        self._home, self.folder = home, folder
        self.manifest = read_manifest(folder)
        self.filled: list[str] = []  # the tables, in the order to copy them in
        self.lacking: dict[str, None] = {}
        self.catalog: list[tuple[str, dict[str, Any]]] = []

    def load(self, database: Path, interrupted: Callable[[], bool]) -> None:
        counts, shipped = self.manifest.records, shipped_catalog(self._home.config)
        with scratch(database, interrupted) as tables:
            tables.migrate(self.manifest.schema)
            then = shapes(tables)
            if unknown := counts.keys() - {*then, CATALOG, ATTACHMENTS}:
                raise damaged(self.folder / MANIFEST, 1, f"there is no table {min(unknown)!r}")
            for name in tables.parents_first(filter(counts.__contains__, then)):
                self._read(tables, then[name])
            try:
                tables.migrate()
            except sqlite3.Error as error:
                if error.sqlite_errorcode & 0xFF not in (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CONSTRAINT):
                    raise
                raise damaged(self.folder / MANIFEST, 1, f"its records cannot be migrated: {error}") from None
            now = shapes(tables)
            self.filled = [*tables.parents_first(now), *tables.flatten_indexes()]
            for shape in now.values():
                self._check(tables, shape)
        path = file_of(self.folder, CATALOG)
        read_lines(path, counts.get(CATALOG, 0), lambda row: self.catalog.append(checked_entry(row, shipped)))
        if count := counts.get(ATTACHMENTS):  # All are checked before the first is copied.
            path = file_of(self.folder, ATTACHMENTS)
            read_lines(path, count, partial(content_of, self.folder))
            read_lines(path, count, partial(copy_in, self.folder, target=self._home.attachments))

    def _read(self, tables: Tables, shape: Shape) -> None:
        insert = tables.inserter(shape.table)

        def take(row: Row) -> None:
            try:
                insert(shape.as_stored(row if shape.table == "events" else self._for_this_home(shape.table, row, row)))
            except sqlite3.IntegrityError as error:
                raise ValueError(f"the record does not fit the others: {error}") from None

        read_lines(file_of(self.folder, shape.table), self.manifest.records[shape.table], take)

    def _for_this_home(self, table: str, row: Row, value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            return {name: self._for_this_home(table, row, item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [self._for_this_home(table, row, item, key if key in PLACES else "") for item in value]
        if key == "passed" and isinstance(value, str):  # it names a file of the first home
            if table != "executions":
                holder = row.get("name") or row.get("path") or row.get("task_id")
                self.lacking[f"the --pass-env values of {holder}"] = None
            return None
        if key in COMMANDS and isinstance(value, str) and MASK in value and table in self.manifest.masked:
            if table != "executions":
                self.lacking[f"the {key} command of {name_of(row)} again, which will not run as it is"] = None
            return disarmed(value)
        if key in PLACES and isinstance(value, str) and value.startswith(f"{self.manifest.home}/"):
            return f"{self._home.path}{value.removeprefix(self.manifest.home)}"
        return value

    def _check(self, tables: Tables, shape: Shape) -> None:
        for number, row in enumerate(tables.rows(shape.table, shape.columns), 1):
            try:
                _take_in(tables.connection, shape, shape.as_json(row))
            except (ValueError, RecursionError, msgspec.MsgspecError) as error:
                raise damaged(file_of(self.folder, shape.table), number, str(error)) from None


def _take_in(db: sqlite3.Connection, shape: Shape, row: Row) -> None:
    """Check that the daemon can use a row, and index it."""
    record = shape.record and msgspec.convert(row, shape.record, strict=False)
    if isinstance(record, KnowledgeEntry):
        index_entry(db, row["seq"], record)
    elif shape.table == "passages":
        index_passage(db, row["seq"], row["session_id"], row["text"])
    elif shape.table == "events":
        msgspec.convert(row, Event)
    elif shape.table == "settings" and row["id"] in SETTINGS:
        msgspec.convert(row["value"], SETTINGS[row["id"]].type)
    elif shape.table == "skill_files":
        path = PurePosixPath(row["path"])
        if path.is_absolute() or ".." in path.parts or not path.name or not row["path"].isprintable():
            raise ValueError("the path leads out of its skill")
