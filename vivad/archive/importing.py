"""Reads an export into an empty home, in one transaction, while the daemon goes on answering."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec

from vivad.agents.catalog.files import Catalogs
from vivad.archive.catalogs import add_entries, checked_entry, shipped_catalog
from vivad.archive.hold import ImportHold
from vivad.archive.lines import CATALOG, FORMAT, MANIFEST, Manifest, file_of, read_lines
from vivad.archive.policy import PLACES
from vivad.archive.schema import Row, Shape, shapes
from vivad.archive.writing import write_aside
from vivad.knowledge.curation import index_entry
from vivad.knowledge.entry import Entry
from vivad.knowledge.session import index_passage
from vivad.maintenance.upgrade import Upgrade
from vivad.model.errors import VivaError
from vivad.model.execution import Dispatch, Execution
from vivad.model.home import Home
from vivad.runs.ending import Endings
from vivad.runs.queue import Queue
from vivad.store.journal import Event
from vivad.store.settings import SETTINGS
from vivad.store.store import Store
from vivad.system.background import Background
from vivad.system.component import component

_IN_ANY_HOME = {"events", "settings", "notices"}
_UNDER_WAY = "It was under way when its home was exported, so its result is not known here."


Summary = dict[str, Any]


@component
class Importer:
    store: Store
    home: Home
    environ: dict[str, str]
    background: Background
    catalogs: Catalogs
    endings: Endings
    import_hold: ImportHold
    queue: Queue
    upgrade: Upgrade

    async def import_export(self, folder: Path, commit: Callable[[Callable[[], Summary]], Summary]) -> Summary:
        """`commit` is the request's own, and runs the last step."""
        tables = shapes(self.store)
        self._require_empty(tables)

        def read(db: sqlite3.Connection) -> _Loader:
            loader = _Loader(self.home, db, folder, _manifest(folder, {*tables, CATALOG}))
            loader.load_all(tables)
            return loader

        return await write_aside(
            self.store,
            self.home,
            self.background,
            self.upgrade,
            read,
            lambda loaded: commit(lambda: self._take_over(loaded)),
        )

    def _take_over(self, loaded: "_Loader") -> Summary:
        manifest = loaded.manifest
        self._end_what_was_under_way(manifest)
        lacking = loaded.lacking + [
            f"{name} for engine {entry['id']}"
            for kind, entry in loaded.catalog
            for name, secret in (entry.get("secrets", {}) if kind == "engines" else {}).items()
            if secret.get("env") and not self.environ.get(secret["env"])
        ]
        self.import_hold.impose()
        self.store.journal.append(
            "home.imported", path=str(loaded.folder), member=manifest.member, exported_at=manifest.created_at
        )
        add_entries(self.home.config, loaded.catalog)
        summary = {"member": manifest.member, "records": manifest.records, "lacking": lacking}
        return summary | {"paused": True, "started_at": self.background.started_at}

    def _require_empty(self, tables: dict[str, Shape]) -> None:
        self.catalogs.current()
        if self.catalogs.problem:
            raise self.catalogs.problem
        for table in sorted(tables.keys() - _IN_ANY_HOME):
            if self.store.value(f"SELECT 1 FROM {table} LIMIT 1"):
                hint = "Import into a new one, without `init`: VIVA_HOME=~/.viva-new vivactl import FOLDER"
                raise VivaError("CONFLICT", f"{self.home.path} is not an empty home: it has {table}", hint)

    def _end_what_was_under_way(self, manifest: Manifest) -> None:
        """It belongs to the first home, which may still be running it: nothing is adopted, and nothing runs twice."""
        store = self.store
        for run in store[Execution].where("NOT settled"):
            ending = {"status": "exited", "finished_at": manifest.created_at} if run.status == "running" else {}
            store[Execution].update(run, detail=_UNDER_WAY, **ending)
            self.endings.settle(run)
        for dispatch in store[Dispatch].where("launching IS NOT NULL"):
            self.queue.fail(dispatch, VivaError("CONFLICT", _UNDER_WAY, "Dispatch it again if it did not run there."))
        skipped = "outcome = 'skipped', cause = 'missed', reason = ?"
        store.execute(f"UPDATE firings SET {skipped} WHERE stage = 'checking'", _UNDER_WAY)
        store.execute("UPDATE firings SET stage = NULL WHERE stage IN ('checking', 'tidying')")


def _manifest(folder: Path, known: set[str]) -> Manifest:
    path, found = folder / MANIFEST, []
    if not path.is_file():
        hint = "Give a folder that `vivactl export` or `vivactl member export` has finished writing."
        raise VivaError("NOT_FOUND", f"{path} is missing, so this is no export", hint)
    read_lines(path, 1, lambda row: found.append(msgspec.convert(row, Manifest)))
    manifest: Manifest = found[0]
    if manifest.format != FORMAT or manifest.records.keys() - known:
        raise VivaError(
            "INVALID", f"{path}:1: it was written by Viva {manifest.version[:40]}", "Upgrade Viva to read it."
        )
    return manifest


@contextmanager
def _journal_set_aside(db: sqlite3.Connection) -> Iterator[None]:
    """The imported events keep their numbers, and the few that this home has are put after them."""
    columns = Event.__struct_fields__[1:]
    own = db.execute(f"SELECT {', '.join(columns)} FROM events ORDER BY seq").fetchall()
    (guard,) = db.execute("SELECT sql FROM sqlite_schema WHERE name = 'events_stay'").fetchone()
    for statement in ("DROP TRIGGER events_stay", "DELETE FROM events", guard):
        db.execute(statement)
    yield
    db.executemany(f"INSERT INTO events ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})", own)


class _Loader:
    """It works in a thread, so it has a connection of its own and leaves the store alone."""

    def __init__(self, home: Home, db: sqlite3.Connection, folder: Path, manifest: Manifest) -> None:
        self._home, self._db, self.folder, self.manifest = home, db, folder, manifest
        self.lacking: list[str] = []
        self.catalog: list[tuple[str, dict[str, Any]]] = []

    def load_all(self, tables: dict[str, Shape]) -> None:
        with _journal_set_aside(self._db):
            self._db.execute("DELETE FROM notices")
            for name in (name for name in tables if name in self.manifest.records):
                self._load(file_of(self.folder, name), tables[name])
        shipped, expected = shipped_catalog(self._home.config), self.manifest.records.get(CATALOG, 0)
        read_lines(
            file_of(self.folder, CATALOG), expected, lambda row: self.catalog.append(checked_entry(row, shipped))
        )

    def _load(self, path: Path, shape: Shape) -> None:
        verb = "REPLACE" if shape.table == "settings" else "INSERT"
        insert = f"{verb} INTO {shape.table} VALUES ({', '.join('?' * len(shape.columns))})"

        def take(row: Row) -> None:
            if row.get("passed"):
                self._lacks_variables(shape.table, row)
            try:
                self._db.execute(insert, shape.as_values(row if shape.table == "events" else self._moved(row)))
                self._follow(shape.table, row)
            except sqlite3.IntegrityError as error:
                raise ValueError(f"the record does not fit the others: {error}") from None

        read_lines(path, self.manifest.records[shape.table], take)

    def _lacks_variables(self, table: str, row: Row) -> None:
        row["passed"] = None
        if table != "executions":
            self.lacking.append(f"the --pass-env values of {row.get('name') or row.get('path') or row.get('task_id')}")

    def _moved(self, value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            return {name: self._moved(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [self._moved(item) for item in value]
        if key in PLACES and isinstance(value, str) and value.startswith(f"{self.manifest.home}/"):
            return f"{self._home.path}{value.removeprefix(self.manifest.home)}"
        return value

    def _follow(self, table: str, row: Row) -> None:
        """Index a row, or check what the schema cannot."""
        if table == "knowledge":
            index_entry(self._db, msgspec.convert(row["seq"], int), msgspec.convert(row, Entry))
        elif table == "passages":
            index_passage(self._db, msgspec.convert(row["seq"], int), row["session_id"], row["text"])
        elif table == "events":
            msgspec.convert(row, Event)
        elif table == "settings" and row["id"] in SETTINGS:
            msgspec.convert(row["value"], SETTINGS[row["id"]].type)
        elif table == "skill_files":
            path = PurePosixPath(row["path"])
            if path.is_absolute() or ".." in path.parts or not path.name or not row["path"].isprintable():
                raise ValueError("the path leads out of its skill")
