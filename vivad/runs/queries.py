"""The SQL of the queue and of runs."""

import sqlite3

from vivad.model.execution import Dispatch, Execution
from vivad.store.store import Store


def queued(store: Store) -> list[Dispatch]:
    return store[Dispatch].where("1 ORDER BY rowid")


def launching(store: Store) -> list[Dispatch]:
    return store[Dispatch].where("phase = 'launching'")


def void_claims(store: Store) -> None:
    """Those of the pool's machines on requests that never came to a launch."""
    store.execute("UPDATE queue SET spec = json_remove(spec, '$.machine') WHERE spec LIKE '%\"machine\":%'")


def queued_ids(store: Store, task_id: str) -> list[str]:
    return [id for (id,) in store.execute("SELECT id FROM queue WHERE task_id = ?", task_id)]


def execution_ids(store: Store, task_id: str) -> set[str]:
    return {id for (id,) in store.execute("SELECT id FROM executions WHERE task_id = ?", task_id)}


def is_recorded(db: sqlite3.Connection, execution_id: str) -> bool:
    return bool(db.execute("SELECT 1 FROM executions WHERE id = ?", [execution_id]).fetchone())


def unsettled(store: Store) -> list[Execution]:
    return store[Execution].where("NOT settled")


def last_settled(store: Store, limit: int) -> list[Execution]:
    return store[Execution].where("finished_at > '' AND +settled ORDER BY finished_at DESC LIMIT ?", limit)


def newest_of_task(store: Store, task_id: str, limit: int) -> list[Execution]:
    return store[Execution].newest(limit, {"task_id = ?": task_id})


def row_before_unsettled(store: Store) -> int:
    before = "SELECT min(rowid) - 1 FROM executions INDEXED BY executions_unsettled WHERE NOT settled"
    return int(store.value(f"SELECT coalesce(({before}), (SELECT max(rowid) FROM executions), 0)"))


def predecessor(store: Store, execution_id: str) -> str | None:
    """The execution that this one continues."""
    earlier: str | None = store.value("SELECT continues FROM executions WHERE id = ?", execution_id)
    return earlier


def continuation(store: Store, execution: Execution) -> str | None:
    """The dispatch that goes on with it."""
    sql = """SELECT dispatch_id FROM executions WHERE task_id = ?1 AND continues = ?2
        UNION ALL SELECT id FROM queue WHERE task_id = ?1 AND continues = ?2"""
    later: str | None = store.value(sql, execution.task_id, execution.id)
    return later


def earlier_in_session(store: Store, execution: Execution) -> list[Execution]:
    same_session = "task_id = ? AND id != ? AND session_id = (SELECT session_id FROM executions WHERE id = ?)"
    return store[Execution].where(same_session, execution.task_id, execution.id, execution.continues)


def engines_in_use(store: Store) -> set[str]:
    return {engine for (engine,) in store.execute("SELECT DISTINCT engine FROM members WHERE retired_at IS NULL")}


def clear_answered_notices(store: Store, dispatch: Dispatch) -> None:
    """A question stands until its run is continued, or the owner sends the member back in."""
    dealt_with = "task_id = ? AND member_id = ? AND (kind != 'question' OR id IS ? OR ? = 'user')"
    store.notices.clear_where(
        dealt_with, dispatch.task_id, dispatch.member_id, dispatch.continues, dispatch.request.kind
    )


def clear_notices(store: Store, task_id: str) -> None:
    store.notices.clear_where("task_id = ?", task_id)


def parent_of(store: Store, task_id: str) -> str | None:
    parent: str | None = store.value("SELECT parent_id FROM tasks WHERE id = ?", task_id)
    return parent


def was_rewritten_since(store: Store, execution: Execution) -> bool:
    edits = "task_id = ? AND +type = 'task.edited' AND json_extract(data, '$.what') = 'text' AND at >= ?"
    return bool(store.value(f"SELECT 1 FROM events WHERE {edits}", execution.task_id, execution.started_at))
