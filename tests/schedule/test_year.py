"""A year of the daemon's own clockwork and database on a false clock. The queue is never opened, so nothing runs."""

import asyncio
import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import time_machine

from vivad.api.call import Call, Owner
from vivad.app.wiring import build
from vivad.model.home import Home
from vivad.model.record import seconds_of
from vivad.schedule import schedules
from vivad.schedule.records import Firing
from vivad.store.database import open_database

ZONE = ZoneInfo("America/New_York")
START, HOUR, DAY = datetime(2027, 1, 1, 5, tzinfo=UTC).timestamp(), 3600, 86400
END = START + 365 * DAY
DAYS = [datetime(2027, 1, 1, tzinfo=ZONE) + timedelta(days=n) for n in range(365)]
SPRING = datetime(2027, 3, 14, tzinfo=ZONE)
# Each schedule's options, and its firings worked out without the product.
RULES = {
    "gap": (
        {"cron": "30 2 * * *"},
        [(d.replace(hour=3) if d == SPRING else d.replace(hour=2, minute=30)) for d in DAYS],
    ),
    "fold": ({"cron": "30 1 * * *", "no_catch_up": True}, [d.replace(hour=1, minute=30) for d in DAYS]),
    "weekdays": ({"cron": "0 9 * * 1-5"}, [d.replace(hour=9) for d in DAYS if d.weekday() < 5]),
    "grid": (
        {"every": "17h"},
        [datetime.fromtimestamp(t, UTC) for t in range(int(START), int(END) + 1, 17 * HOUR)][1:],
    ),
    "once": ({"at": "2027-07-04 12:00"}, [datetime(2027, 7, 4, 12, tzinfo=ZONE)]),
}


class Crash(BaseException):
    pass


def boot(home):
    viva = build(home, open_database(home))
    viva.store.execute("PRAGMA synchronous = OFF")  # only the process dies here, not the machine
    viva.alarms.start()
    viva.queue.load()
    for ready in viva.ready:
        ready()
    return viva


def halt(viva):
    viva.alarms.close()
    for task in viva.background.tasks:
        task.cancel()
    viva.store.db.close()


async def perform(viva, command, given):
    await viva.server.gate.perform(Call(viva.store, viva.queue.runs, Owner()), viva.commands[command], given)


async def look(viva):
    """What the daemon's timer does, after which the loop is left to go quiet."""
    if viva.alarms._timer:
        viva.alarms._timer.cancel()
        viva.alarms._look()
    for _ in range(12):
        await asyncio.sleep(0)


async def live_a_year(home, clock, monkeypatch):
    chance, viva, faults = random.Random(2027), boot(home), set()
    await perform(viva, "member.add", {"name": "dev", "role": "developer", "engine": "shell"})
    for name, (options, _) in RULES.items():
        given = {"name": name, "text": "true", "to": "dev", "no_repo": True, "no_sandbox": True, "tz": ZONE.key}
        await perform(viva, "schedule.add", given | options)
    fire = schedules.Schedules.fire

    def fire_and_crash(*arguments):
        fire(*arguments)
        raise Crash

    now = START
    while now < END:
        now = min(END, seconds_of(viva.store.value("SELECT min(next_at) FROM schedules")) + 0.01)
        fault = chance.choices([None, "suspend", "down", "crash", "clock back"], [90, 3, 2, 3, 2])[0]
        faults.add(fault)
        if fault in ("suspend", "down"):
            now = min(
                END, now + chance.choice([0.2, 9, 70]) * HOUR + (40 * DAY if 150 < (now - START) / DAY < 190 else 0)
            )
        clock.move_to(now)
        if fault == "crash":  # inside the transaction, once the task is made
            with monkeypatch.context() as patch:
                patch.setattr(schedules.Schedules, "fire", fire_and_crash)
                await look(viva)
        if fault in ("down", "crash"):
            halt(viva)
            viva = boot(home)
        await look(viva)
        if fault == "clock back":
            for moment in (now - 2 * HOUR, now):
                clock.move_to(moment)
                await look(viva)
        if chance.random() < 0.5:
            with viva.store.transaction():
                viva.queue.cancel(viva.queue.all(), "done")
    assert len(faults) == 5
    firings, tasks = viva.store[Firing].where("1 ORDER BY rowid"), viva.store.value("SELECT count(*) FROM tasks")
    halt(viva)
    return firings, tasks


def test_a_year_accounts_for_every_firing_exactly_once(tmp_path, monkeypatch):
    (home := Home(tmp_path / "viva")).create()
    monkeypatch.setenv("HOME", str(tmp_path))
    with time_machine.travel(START, tick=False) as clock:
        firings, tasks = asyncio.run(live_a_year(home, clock, monkeypatch))

    for name, (_, moments) in RULES.items():
        expected = [moment.timestamp() for moment in moments]
        for firing in (firing for firing in firings if firing.schedule == name):
            covered, expected = expected[: firing.count], expected[firing.count :]
            assert [covered[0], covered[-1]] == [
                seconds_of(firing.due_at),
                seconds_of(firing.last_due_at or firing.due_at),
            ]
            assert bool(firing.task_id) == (firing.outcome != "skipped") and (firing.outcome == "ran" or firing.reason)
            assert not (name == "fold" and firing.outcome == "caught_up")
        assert expected == [], name
    assert tasks == sum(firing.outcome != "skipped" for firing in firings) > 700
    assert {firing.cause or firing.outcome for firing in firings} == {"ran", "caught_up", "missed", "overlap"}
    assert any(firing.count > 31 for firing in firings)
