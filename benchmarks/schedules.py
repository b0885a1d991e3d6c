"""10,000 schedules: how late they fire beside bare APScheduler, a restart, and 1,000 due at once."""

import asyncio
import json
import sqlite3
import statistics
import time
from contextlib import closing
from datetime import UTC, datetime

from apscheduler.schedulers.asyncio import AsyncIOScheduler

from measure import daemon, report
from support.harness import until
from vivad.model.record import seconds_of, stamp

TOTAL, SPREAD, AT_ONCE = 10_000, 500, 1_000


def offsets():
    """Seconds from now: some come one by one, then many at once, and the rest much later."""
    later = range(TOTAL - SPREAD - AT_ONCE)
    return [5 + n * 0.03 for n in range(SPREAD)] + [22] * AT_ONCE + [600 + n * 0.3 for n in later]


def p99(lateness):
    return statistics.quantiles(lateness, n=100)[98] * 1000


def ours():
    """Each firing really runs, in the sandbox. Lateness is up to the making of its record and task."""
    with daemon() as viva, closing(sqlite3.connect(viva.home / "vivad.db")) as db:
        viva.call("schedule.add", name="model", text="true", to="dev", no_repo=True, every="1h")
        viva.kill()
        db.row_factory, now = sqlite3.Row, int(time.time())
        model = dict(db.execute("DELETE FROM schedules RETURNING *").fetchall()[0])
        for number, offset in enumerate(offsets()):
            rule = json.dumps(json.loads(model["rule"]) | {"start": now + offset - 3600})
            row = model | {"id": f"s{number}", "name": f"n{number}", "rule": rule, "next_at": stamp(now + offset)}
            db.execute(f"INSERT INTO schedules VALUES ({', '.join('?' * len(row))})", list(row.values()))
        db.commit()
        start = time.perf_counter()
        viva.start()
        restart = time.perf_counter() - start
        time.sleep(max(0, now + 23 - time.time()))
        until(lambda: db.execute("SELECT count(task_id) FROM firings").fetchone()[0] == SPREAD + AT_ONCE)
        rows = db.execute("SELECT due_at, at FROM firings ORDER BY due_at")
        return restart, [seconds_of(at) - seconds_of(due) for due, at in rows]


async def bare():
    """Its jobs only note the time."""
    scheduler, lateness, now = AsyncIOScheduler(timezone=UTC), [], time.time()

    async def note(due):
        lateness.append(time.time() - due)

    for due in (now + offset for offset in offsets()):
        scheduler.add_job(note, "date", [due], run_date=datetime.fromtimestamp(due, UTC), misfire_grace_time=None)
    scheduler.start()
    while len(lateness) < SPREAD + AT_ONCE:
        await asyncio.sleep(0.5)
    return lateness


if __name__ == "__main__":
    (restart, lateness), peer = ours(), asyncio.run(bare())
    late, floor = p99(lateness[:SPREAD]), p99(peer[:SPREAD])
    figure = f"{late:.0f} ms, {late / floor:.1f} times bare APScheduler's {floor:.1f} ms"
    report("lateness at p99, 10,000 schedules", figure, "50 ms")
    last, floor = max(lateness[SPREAD:]), max(peer[SPREAD:])
    figure = f"all made tasks in {last:.2f} s, {last / floor:.0f} times bare APScheduler's"
    report("1,000 due at once", figure, "all")
    report("restart with 10,000 schedules", f"{restart:.2f} s", "2 s")
