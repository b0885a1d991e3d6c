"""The SQL of the report and of `why`."""

from vivad.model.execution import SUCCEEDED, UNPRICED, Execution
from vivad.model.report import Skipped, Spending
from vivad.model.work import Task
from vivad.store.journal import Event
from vivad.store.store import Store

_IN_PERIOD = (
    "(SELECT rowid FROM executions WHERE finished_at >= ?1 UNION SELECT rowid FROM executions WHERE NOT settled)"
)
# What went wrong or changed something is the last to be left out.
_TASKS = f"""
    SELECT task_id, count(*) OVER () FROM (
        SELECT task_id, NOT {SUCCEEDED} OR changed IS 1 AS notable, started_at AS at
            FROM executions WHERE rowid IN {_IN_PERIOD}
        UNION ALL SELECT id, 1, created_at FROM tasks WHERE problem IS NOT NULL AND
            (created_at >= ?1 OR id IN (SELECT task_id FROM notices WHERE at >= ?1))
        UNION ALL SELECT task_id, 0, '' FROM queue
    ) GROUP BY task_id ORDER BY max(notable) DESC, max(at) DESC LIMIT ?2"""
_OLDER = """SELECT id FROM tasks WHERE status = 'open' AND outputs != '[]'
    AND EXISTS (SELECT 1 FROM executions WHERE task_id = tasks.id AND changed) ORDER BY rowid DESC"""
# However many runs came after it, the last one to write each worktree tells how that stands.
_RUNS = """rowid IN (SELECT max(rowid) FROM executions WHERE task_id = ?1 GROUP BY writes
    UNION SELECT * FROM (SELECT rowid FROM executions WHERE task_id = ?1 ORDER BY 1 DESC LIMIT ?2)) ORDER BY rowid"""
_SPENDING = f"""
    SELECT name, count(*), total(max(0, julianday(coalesce(finished_at, ?2)) - julianday(started_at))) * 86400,
        round(total(cost_usd), 8), sum(settled AND {UNPRICED})
    FROM executions JOIN members ON members.id = member_id WHERE executions.rowid IN {_IN_PERIOD}
    GROUP BY member_id ORDER BY 4 DESC, 1"""
_SKIPPED = """SELECT schedule, cause, sum(count), max(coalesce(last_due_at, due_at)), reason FROM firings
    WHERE outcome = 'skipped' AND at >= ? AND cause != 'filtered'
    GROUP BY schedule_id, cause ORDER BY 4 DESC LIMIT 100"""


def tasks_since(store: Store, since: str, limit: int) -> tuple[set[str], int]:
    """With the number that is left out."""
    rows = store.execute(_TASKS, since, limit).fetchall()
    return {id for id, _ in rows}, rows[0][1] - len(rows) if rows else 0


def open_with_changes(store: Store) -> list[str]:
    return [id for (id,) in store.execute(_OLDER)]


def tasks_in_order(store: Store, ids: set[str]) -> list[Task]:
    return store[Task].where(f"id IN ({','.join('?' * len(ids))}) ORDER BY rowid", *ids)


def last_runs(store: Store, task_id: str, limit: int) -> list[Execution]:
    return store[Execution].where(_RUNS, task_id, limit)


def spending(store: Store, since: str, until: str) -> list[Spending]:
    return [Spending(*row) for row in store.execute(_SPENDING, since, until)]


def skipped(store: Store, since: str) -> list[Skipped]:
    return [Skipped(*row) for row in store.execute(_SKIPPED, since)]


def schedule_of(store: Store, task_id: str) -> str | None:
    name: str | None = store.value("SELECT schedule FROM firings WHERE task_id = ?", task_id)
    return name


def continuation_of(store: Store, run: Execution) -> Execution | None:
    return store[Execution].first("task_id = ? AND continues = ?", run.task_id, run.id)


def refusals(store: Store, run: Execution, limit: int) -> list[Event]:
    refused = "+type IN ('authority.refused', 'hand_over.refused')"
    clause = f"task_id = ? AND {refused} AND execution_id = ? ORDER BY seq LIMIT ?"
    return store.journal.where(clause, run.task_id, run.id, limit)


def last_closing(store: Store, task_id: str) -> list[Event]:
    return store.journal.where("task_id = ? AND +type = 'task.closed' ORDER BY seq DESC LIMIT 1", task_id)


def daily_report(store: Store) -> tuple[str | None, float]:
    """The time of day that is set, and the last such time that is dealt with."""
    clock, through = store.execute("SELECT id, through FROM daily_report").fetchone() or (None, 0)
    return clock, through


def set_daily_report(store: Store, clock: str | None, through: float) -> None:
    store.execute("DELETE FROM daily_report")
    store.execute("INSERT INTO daily_report SELECT ?1, ?2 WHERE ?1 IS NOT NULL", clock, through)
