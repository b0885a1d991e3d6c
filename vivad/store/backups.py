"""Copies of the database, and the way back from one. A restore needs no daemon."""

import itertools
import os
import shutil
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

from vivad.model.errors import VivaError
from vivad.model.home import Home

QUICK_SIZE = 32 * 2**20  # a database that can be read through without a noticeable wait
_KEPT = {"daily": 3, "migration": 2}
_OWNERS = "vivad-taken-"  # never replaced, and never removed
_COMPANIONS = ("-wal", "-shm", "-journal")


class DamageError(sqlite3.DatabaseError):
    """Damage that SQLite raised no error for."""


def is_damage(error: sqlite3.DatabaseError) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return isinstance(error, DamageError) or code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def verify(connection: sqlite3.Connection) -> None:
    connection.text_factory = bytes  # a report may quote damaged text
    (verdict,) = connection.execute("PRAGMA quick_check(1)").fetchone()
    if verdict != b"ok":
        raise DamageError(verdict.decode(errors="replace").splitlines()[-1])


class Backups:
    """A backup is one SQLite file in `backups/`: the database only, without logs or worktrees, and on the same disk.

    Each is read through before it replaces an older one. Viva takes one a day while anything changes, one at a clean
    stop if the database is small, and one before a migration, which does not go ahead without it. Yours are named
    `vivad-taken-…`, and stay until you delete them.
    """

    def __init__(self, home: Home) -> None:
        self._home = home
        self.suspicion = home.path / "vivad.damaged"  # asks the next daemon to read the database through
        self.restored = home.path / "vivad.restored"  # tells the next daemon which backup it is starting from

    def all(self) -> list[Path]:
        """Newest first."""
        return sorted(self._home.backups.glob("vivad-*.db"), key=lambda path: path.stat().st_mtime, reverse=True)

    def default(self) -> list[Path]:
        """What a restore takes. A stop's copy of a sound database would undo nothing, so it yields to the owner's."""
        backups = self.all()
        if backups[1:] and backups[1].name.startswith(_OWNERS) and not backups[0].name.startswith(_OWNERS):
            with suppress(sqlite3.DatabaseError):
                if _last_event(backups[0]) == _last_event(self._home.database):
                    return backups[1:2]
        return backups[:1]

    def take_for_owner(self) -> Path:
        now = time.strftime("%Y-%m-%d-%H%M%S")
        names = (f"{_OWNERS}{now}{f'-{number}' if number > 1 else ''}.db" for number in itertools.count(1))
        return self._write(next(name for name in names if not (self._home.backups / name).exists()))

    def take(self, label: str) -> Path:
        """One of Viva's own, of which only the newest few of each kind stay."""
        backup, kind = self._write(f"vivad-{label}.db"), label.partition("-")[0]
        for old in [path for path in self.all() if path.name.startswith(f"vivad-{kind}-")][_KEPT[kind] :]:
            old.unlink()
        return backup

    def _write(self, name: str) -> Path:
        """Safe beside a running daemon. Only a copy that was found sound replaces an older one."""
        database, folder = self._home.database, self._home.backups
        folder.mkdir(exist_ok=True)
        unfinished = folder / "vivad.partial"
        _remove(unfinished)
        if shutil.disk_usage(folder).free < 2 * database.stat().st_size:
            raise OSError(f"there is no room for a backup in {folder}")
        try:
            _copy(database, unfinished)
            return unfinished.replace(folder / name)
        finally:
            _remove(unfinished)

    def restore(self, backup: Path) -> Path:
        """With the home locked. Returns the folder that now keeps what was replaced."""
        database = self._home.database
        incoming = database.with_suffix(".restoring")
        _remove(incoming)
        try:
            _copy(backup, incoming)
        except sqlite3.DatabaseError as error:
            _remove(incoming)
            hint = "Nothing was changed. Name another from `vivactl backup list`."
            raise VivaError("UNAVAILABLE", f"{backup} cannot be restored: {error}", hint) from None
        aside = self._home.backups / f"replaced-{time.strftime('%Y-%m-%d-%H%M%S')}-{os.getpid()}"
        aside.mkdir(parents=True)
        self.restored.write_bytes(os.fsencode(backup.name))
        for file in filter(Path.exists, _with_companions(database)):
            file.rename(aside / file.name)
        incoming.rename(database)
        return aside

    def refusal(self, cause: str) -> VivaError:
        hint = "There is no backup. Try `sqlite3 FILE .recover`, or move the file away to start afresh."
        if backups := self.all():
            taken = time.strftime("%Y-%m-%d %H:%M", time.localtime(backups[0].stat().st_mtime))
            hint = f"Go back to the backup of {taken}, {backups[0]}, with `vivactl backup restore`."
        return VivaError("UNAVAILABLE", f"{self._home.database} is damaged ({cause}), and was left untouched", hint)


def _copy(source: Path, target: Path) -> None:
    """A consistent snapshot as one file, read through to be sure of it."""
    target.touch(0o600)
    with (
        closing(sqlite3.connect(f"{source.as_uri()}?mode=ro", uri=True)) as old,
        closing(sqlite3.connect(target)) as new,
    ):
        old.backup(new)
        new.execute("PRAGMA journal_mode = DELETE")
        if not new.execute("SELECT 1 FROM sqlite_master WHERE name = 'events'").fetchone():
            raise DamageError("its tables are not Viva's")
        verify(new)


def _last_event(database: Path) -> object:
    """Raises DatabaseError unless the database is sound."""
    with closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True)) as connection:
        verify(connection)
        # A stop takes its copy before or after it notes its own end.
        return connection.execute("SELECT rowid FROM events WHERE type NOT LIKE 'daemon.%' ORDER BY 1 DESC").fetchone()


def _with_companions(database: Path) -> list[Path]:
    return [database, *(database.with_name(database.name + ending) for ending in _COMPANIONS)]


def _remove(database: Path) -> None:
    for file in _with_companions(database):
        file.unlink(missing_ok=True)
