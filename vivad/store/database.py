"""Opens the database: refuses one that it must not touch, and migrates an older one."""

import sqlite3
from contextlib import closing
from pathlib import Path

from sqlite_utils import Database
from sqlite_utils.migrations import Migrations

from vivad.home import Home
from vivad.model.errors import VivaError

_SCRIPTS = sorted((Path(__file__).parent / "migrations").glob("*.sql"))
VERSION = int(_SCRIPTS[-1].name[:3])


def open_database(home: Home) -> Database:
    if home.database.exists():
        _vet(home.database)
    else:
        home.database.touch(0o600)
    db = Database(home.database, execute_plugins=False)
    db.enable_wal()
    # On macOS only fullfsync reaches the disk itself; elsewhere it does nothing.
    for pragma in ("synchronous = FULL", "fullfsync = ON", "foreign_keys = ON"):
        db.execute(f"PRAGMA {pragma}")
    _migrations().apply(db)
    return db


def read_only(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)


def _migrations() -> Migrations:
    migrations = Migrations("vivad")
    for script in _SCRIPTS:

        def apply(db: Database, /, script: Path = script) -> None:
            db.executescript(script.read_text("utf-8"))
            db.execute(f"PRAGMA user_version = {int(script.name[:3])}")

        migrations(name=script.stem)(apply)
    return migrations


def _vet(path: Path) -> None:
    try:
        with closing(read_only(path)) as connection:
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            applied = {step.name for step in _migrations().applied(Database(connection, execute_plugins=False))}
    except sqlite3.DatabaseError as error:
        raise VivaError(
            "UNAVAILABLE", f"{path} is damaged ({error}), and was left untouched", "Restore it from a backup."
        ) from None
    if version > VERSION or applied - {script.stem for script in _SCRIPTS}:
        raise VivaError(
            "UNAVAILABLE", f"{path} was written by a newer Viva, and was left untouched", "Upgrade Viva to open it."
        )
