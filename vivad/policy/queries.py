"""The SQL of grants, spending, holds and retention. A run's cost counts at the moment that it ends."""

import json
import sqlite3

from vivad.model.execution import UNPRICED, Execution
from vivad.model.grant import Grant
from vivad.policy.hold_rules import Hold
from vivad.protocol.account import EngineTotal
from vivad.store.store import Store
from vivad.store.task_facts import TASK_TREE
from vivad.worktrees.queries import Place, newest_in

_FAMILY = """(WITH RECURSIVE family(id) AS (SELECT ? UNION ALL
    SELECT grants.id FROM grants JOIN family ON delegated_from = family.id) SELECT id FROM family)"""
_AMONG = "id IN (SELECT value FROM json_each(?))"


def newest_grants(store: Store, task_id: str | None, under_task: str | None, limit: int) -> list[Grant]:
    return store[Grant].newest(limit, {"task_id = ?": task_id, f"task_id IN {TASK_TREE}": under_task})


def grants_of(store: Store, member_id: str, task_id: str) -> list[Grant]:
    return store[Grant].where("task_id = ? AND grantee = ? ORDER BY rowid DESC", task_id, member_id)


def unrevoked_family(store: Store, grant_id: str) -> list[Grant]:
    """A family is a grant and all that was delegated from it."""
    return store[Grant].where(f"id IN {_FAMILY} AND revoked_at IS NULL", grant_id)


def family_size(store: Store, grant_id: str) -> int:
    return int(store.value(f"SELECT count(*) FROM {_FAMILY}", grant_id))


def family_subtasks(store: Store, grant_id: str) -> int:
    return int(store.value(f"SELECT count(*) FROM tasks WHERE grant_id IN {_FAMILY}", grant_id))


def charge(store: Store, grant_id: str, dispatch_id: str, runs: int) -> None:
    store.execute("INSERT INTO charges VALUES (?, ?, ?)", grant_id, dispatch_id, runs)


def charged_grants(store: Store, dispatch_id: str) -> list[Grant]:
    return store[Grant].where("id IN (SELECT grant_id FROM charges WHERE dispatch_id = ?)", dispatch_id)


def runs_used(store: Store, grant_id: str) -> int:
    return int(store.value("SELECT total(run) FROM charges WHERE grant_id = ?", grant_id))


def charged_costs(store: Store, grant_id: str) -> list[tuple[str, float | None]]:
    select = """SELECT id, coalesce(cost_usd, json_extract(accounting, '$.presumed_usd'))
        FROM charges JOIN executions USING (dispatch_id) WHERE grant_id = ?"""
    return store.execute(select, grant_id).fetchall()


def queued_on(store: Store, grant_id: str) -> set[str]:
    select = "SELECT id FROM queue JOIN charges ON dispatch_id = id WHERE charges.grant_id = ? AND run"
    return {id for (id,) in store.execute(select, grant_id)}


def queued_variants(store: Store, task_id: str) -> set[str | None]:
    select = "SELECT DISTINCT json_extract(options, '$.variant') FROM queue WHERE task_id = ?"
    return {name for (name,) in store.execute(select, task_id)}


def spent_since(store: Store, moment: str) -> float:
    select = """SELECT (SELECT total(cost_usd) FROM executions WHERE cost_usd > 0 AND settled AND finished_at >= ?1)
        + total(json_extract(accounting, '$.presumed_usd')) FROM executions
        WHERE json_extract(accounting, '$.presumed_usd') > 0 AND settled AND finished_at >= ?1"""
    return float(store.value(select, moment))


def spent_by_engine(db: sqlite3.Connection, since: str) -> list[EngineTotal]:
    """This reads every run of the period."""
    select = f"""SELECT json_extract(engine, '$.id'), count(*), total(cost_usd), sum({UNPRICED})
        FROM executions WHERE finished_at >= ? AND +settled GROUP BY 1 ORDER BY 3 DESC, 1"""
    return [EngineTotal(runs, round(usd, 8), unpriced, id) for id, runs, usd, unpriced in db.execute(select, (since,))]


def hold_of(store: Store, scope: str) -> Hold | None:
    return store[Hold].first("id = ?", scope)


def has_notice(store: Store, id: str) -> bool:
    return bool(store.value("SELECT 1 FROM notices WHERE id = ?", id))


def clear_network_notices(store: Store) -> None:
    store.notices.clear_where("id GLOB 'network:*'")


def address_of(store: Store, engine_id: str) -> object:
    return store.value("SELECT hop FROM addresses WHERE id = ?", engine_id)


def runs_ended(store: Store, before: str, ids: list[str]) -> list[str]:
    select = f"SELECT id FROM executions WHERE settled AND +finished_at < ? AND {_AMONG}"
    return [id for (id,) in store.execute(select, before, json.dumps(ids))]


def tasks_closed(store: Store, before: str, ids: list[str]) -> list[str]:
    select = f"SELECT id FROM tasks WHERE closed_at < ? AND {_AMONG}"
    return [id for (id,) in store.execute(select, before, json.dumps(ids))]


def attachments_unused(store: Store, before: str, folders: list[str]) -> list[str]:
    """By any schedule, and by any task that is open or was closed since."""
    select = """SELECT value FROM tasks, json_each(attachments)
        WHERE attachments != '[]' AND coalesce(closed_at, 'open') >= ?
        UNION SELECT value FROM schedules, json_each(terms, '$.attach')"""
    used = {path.split("/")[-2] for (path,) in store.execute(select, before) if "/" in path}
    return [name for name in folders if name not in used]


def firings_closed(store: Store, before: str, ids: list[str]) -> list[str]:
    closed = "(SELECT closed_at FROM tasks WHERE tasks.id = task_id) < ?"
    return [
        id for (id,) in store.execute(f"SELECT id FROM firings WHERE {closed} AND {_AMONG}", before, json.dumps(ids))
    ]


def recent_peaks(store: Store, repository: str) -> list[int]:
    """The memory that the last five of its runs took, of those that lasted long enough to tell."""
    runs = newest_in(store, Execution, Place(None, None, repository), 20, {})
    return [run.peak_memory for run in runs if run.peak_memory][:5]


def add_channel_text(store: Store, task_id: str, digest: str) -> None:
    store.execute("INSERT OR IGNORE INTO channel_texts VALUES (?, ?)", task_id, digest)


def channel_texts(store: Store, task_ids: list[str]) -> set[str]:
    sql = "SELECT digest FROM channel_texts WHERE task_id = ?"
    return {digest for task_id in task_ids for (digest,) in store.execute(sql, task_id)}
