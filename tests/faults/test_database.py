import asyncio
import sqlite3
import subprocess
from contextlib import closing

import pytest
import time_machine

from support.harness import BIN, until
from vivad.maintenance import daily_backup
from vivad.model.errors import VivaError
from vivad.model.home import Home
from vivad.protocol.events import TaskReopened
from vivad.store import database
from vivad.store.backups import Backups
from vivad.store.store import Store
from vivad.system.background import Background


@pytest.fixture
def home(tmp_path):
    home = Home(tmp_path / "viva")
    home.create()
    return home


def scribble(path, table="events"):
    with closing(sqlite3.connect(path)) as connection:
        (page,) = connection.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", [table]).fetchone()
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    with path.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)


def foreign(path):
    path.unlink()
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("CREATE TABLE recipes (name)")


@pytest.mark.parametrize(
    "damage",
    [
        scribble,
        foreign,
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(path.read_bytes()[:9000]),
        lambda path: path.write_bytes(b"x" * 100 + path.read_bytes()[100:]),
    ],
    ids=["page", "foreign", "empty", "cut", "header"],
)
def test_a_damaged_database_is_refused_untouched(home, damage):
    database.open_database(home).close()
    Backups(home).take("daily-1")
    damage(home.database)
    before = home.database.read_bytes()
    with pytest.raises(VivaError, match="is damaged") as refusal:
        database.open_database(home)
    assert "vivactl backup restore" in refusal.value.hint and home.database.read_bytes() == before


def test_a_restore_keeps_what_it_replaces_and_repeats_no_run(viva):
    done = viva.finish("echo first")
    viva.call("queue.pause")
    later = viva.run("echo ran >>count")
    with closing(sqlite3.connect(viva.json("backup", "take")["path"])) as backup, backup:
        backup.execute("DELETE FROM settings")  # as if it had been waiting for a slot
    viva.call("queue.resume")
    viva.wait(later)
    assert viva.json("backup", "restore", code=1)["error"]["code"] == "CONFLICT"
    viva.kill()
    scribble(viva.home / "vivad.db")
    damaged = (viva.home / "vivad.db").read_bytes()
    start = subprocess.run([BIN / "vivad"], env=viva.env, capture_output=True, text=True, timeout=60)
    assert start.returncode == 1 and "vivactl backup restore" in start.stderr

    (viva.root / "junk").write_text("not a database" * 100)
    assert "Nothing was changed" in viva.ctl("backup", "restore", "junk", code=1).stderr
    restored = viva.json("backup", "restore")
    assert (viva.home / restored["replaced"] / "vivad.db").read_bytes() == damaged
    status = viva.start().call("status")
    assert viva.call("show", id=done["id"])["summary"] == "first" and "restored" in status["attention"][0]["text"]
    assert "paused" in status["queued"][0]["waiting"]
    assert (viva.home / "scratch" / later["task_id"] / "count").read_text() == "ran\n"


def test_damage_that_a_backup_finds_stops_the_daemon_and_spares_older_backups(stopped):
    viva = stopped.start()
    viva.process.terminate()
    viva.process.wait()
    (good,) = Backups(Home(viva.home)).all()
    kept = good.read_bytes()
    viva.client.close()
    viva.start()
    scribble(viva.home / "vivad.db", "charges")
    assert "is damaged" in viva.refused("backup.take").message
    until(lambda: viva.process.poll() is not None)
    assert good.read_bytes() == kept and (viva.home / "vivad.damaged").exists()


def test_a_migration_is_preceded_by_a_backup_and_a_failed_one_changes_nothing(home, tmp_path, monkeypatch):
    database.open_database(home).close()
    assert Backups(home).all() == []
    script = tmp_path / "999_more.sql"
    monkeypatch.setattr(database, "_SCRIPTS", [*database._SCRIPTS, script])
    monkeypatch.setattr(database, "_NAMES", {*database._NAMES, script.stem})
    script.write_text("CREATE TABLE more (id); nonsense;")
    with pytest.raises(OSError, match="nonsense"):
        database.open_database(home)
    script.write_text("CREATE TABLE more (id);")
    database.open_database(home).close()
    (backup,) = Backups(home).all()
    with closing(database.read_only(backup)) as connection:
        assert connection.execute("PRAGMA user_version").fetchone() == (database.VERSION,)


def test_a_backup_is_taken_each_day_of_work_and_three_are_kept(home, monkeypatch):
    monkeypatch.setattr(daily_backup, "SETTLING_IN", 0)

    async def days(clock):
        store = Store(database.open_database(home))
        backups = daily_backup.DailyBackup(store, home, Background())
        backups.begin()
        for day in range(1, 6):
            clock.move_to(f"2040-01-0{day}T12:0{day}:00Z")
            async with asyncio.timeout(30):
                while not (home.backups / f"vivad-daily-{daily_backup.time.strftime('%Y-%m-%d')}.db").exists():
                    with store.transaction():
                        store.journal.append(TaskReopened())
                    await asyncio.sleep(0.01)
        async with backups._taking:
            store.db.close()

    with time_machine.travel("2040-01-01T12:00:00Z") as clock:
        asyncio.run(days(clock))
    assert len(Backups(home).all()) == 3


def test_a_large_database_is_read_through_at_a_start_only_under_suspicion(home, monkeypatch):
    monkeypatch.setattr(database, "QUICK_SIZE", 0)
    database.open_database(home).close()
    scribble(home.database, "charges")
    database.open_database(home).close()
    Backups(home).suspicion.touch()
    with pytest.raises(VivaError, match="is damaged"):
        database.open_database(home)
