"""Opens the database: refuses one that it must not touch, and migrates an older one."""

import sqlite3
from contextlib import closing
from pathlib import Path

from sqlite_utils import Database
from sqlite_utils.migrations import Migrations

from vivad.model.errors import VivaError
from vivad.model.home import Home
from vivad.store.backups import QUICK_SIZE, Backups, DamageError, is_damage, verify
from vivad.store.words import indexed, is_traditional

_SCRIPTS = sorted((Path(__file__).parent / "migrations").glob("*.sql"))
_NAMES = {script.stem for script in _SCRIPTS}
VERSION = int(_SCRIPTS[-1].name[:3])


def open_database(home: Home) -> Database:
    """A database that is damaged, is not Viva's or is from a newer Viva is refused, and nothing is written to it.

    So is one that is empty or missing although backups exist. Every start reads a small database whole. Of a larger one
    it reads only the header and schema, to stay quick; the daily backup reads the rest, and stops the daemon if it
    finds damage. The check is SQLite's `quick_check`, which finds broken structure but not a changed byte in a text.
    """
    backups = Backups(home)
    try:
        applied = _vet(home.database, backups)
        if applied and applied != _NAMES:
            backups.take(f"migration-{max(applied)[:3]}")
        return _open(home.database)
    except sqlite3.DatabaseError as error:
        if is_damage(error):
            raise backups.refusal(str(error)) from None
        raise OSError(f"{home.database} cannot be opened: {error}") from None  # a full disk may pass


def read_only(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)


def _open(path: Path) -> Database:
    if not path.exists():
        path.touch(0o600)
    db = Database(path, execute_plugins=False)
    db.enable_wal()
    # On macOS only fullfsync reaches the disk itself; elsewhere it does nothing.
    for pragma in ("synchronous = FULL", "fullfsync = ON", "foreign_keys = ON"):
        db.execute(f"PRAGMA {pragma}")
    migrate(db)
    return db


def migrate(db: Database, version: int | None = None) -> None:
    """Up to a version of the schema, by default the latest."""
    for function in (indexed, is_traditional):  # for those that build a full-text index again
        db.conn.create_function(function.__name__, 1, function, deterministic=True)
    _migrations().apply(db, stop_before=[each.stem for each in _SCRIPTS if version and int(each.name[:3]) > version])


def _migrations() -> Migrations:
    migrations = Migrations("vivad")
    for script in _SCRIPTS:

        def apply(db: Database, /, script: Path = script) -> None:
            db.executescript(script.read_text("utf-8"))
            db.execute(f"PRAGMA user_version = {int(script.name[:3])}")

        migrations(name=script.stem)(apply)
    return migrations


def _vet(path: Path, backups: Backups) -> set[str]:
    """The migrations that it has had. Nothing is written."""
    size = path.stat().st_size if path.exists() else 0
    if not size:
        if backups.all():  # Starting afresh would look as if all was well.
            raise DamageError("it is empty or missing")
        return set()
    with closing(read_only(path)) as connection:
        try:
            (version,) = connection.execute("PRAGMA user_version").fetchone()
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_READONLY_ROLLBACK:  # its very creation was cut short
                return set()
            raise
        db = Database(connection, execute_plugins=False)
        applied = {step.name for step in _migrations().applied(db)}
        if version > VERSION or applied - _NAMES:
            message = f"{path} was written by a newer Viva, and was left untouched"
            raise VivaError("UNAVAILABLE", message, "Upgrade Viva to open it.")
        if not applied and set(db.table_names()) - {Migrations.migrations_table}:
            raise DamageError("its tables are not Viva's")
        # Reading all of a large one would hold up the start. Its daily backup does that, and leaves word of damage.
        if size <= QUICK_SIZE or backups.suspicion.exists():
            verify(connection)
    backups.suspicion.unlink(missing_ok=True)
    return applied
