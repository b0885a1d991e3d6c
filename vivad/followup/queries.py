"""The SQL of standing orders."""

from vivad.model.execution import Execution
from vivad.store.store import Store

_ORDER = "json_extract(spec, '$.order')"


def last_writer(store: Store, task_id: str, variant: str | None) -> Execution | None:
    """With or without a worktree."""
    writing = "json_extract(spec, '$.mode') = 'write' AND json_extract(spec, '$.options.variant') IS ?"
    return store[Execution].first(f"task_id = ? AND {writing} ORDER BY rowid DESC", task_id, variant)


def runs_of_order(store: Store, member: Execution) -> list[Execution]:
    """The run whose request gave the order that `member` belongs to, and those that followed. Oldest first."""
    clause = f"task_id = ? AND coalesce({_ORDER}, id) = ? ORDER BY rowid"
    return store[Execution].where(clause, member.task_id, member.order)


def next_of_order(store: Store, run: Execution) -> str | None:
    """The dispatch that the same order made after this run."""
    sql = f"""SELECT dispatch_id FROM (SELECT dispatch_id FROM executions WHERE task_id = ?1 AND {_ORDER} = ?2
            AND rowid > (SELECT rowid FROM executions WHERE id = ?3) ORDER BY rowid LIMIT 1)
        UNION ALL SELECT id FROM queue WHERE task_id = ?1 AND {_ORDER} = ?2"""
    later: str | None = store.value(sql, run.task_id, run.order, run.id)
    return later


def has_written(store: Store, member_id: str, writes: str, task_id: str) -> bool:
    sql = "SELECT 1 FROM executions WHERE task_id = ? AND writes = ? AND member_id = ? AND changed IS NOT 0"
    return bool(store.value(sql, task_id, writes, member_id))


def notes_since(store: Store, task_id: str, moment: str) -> set[str]:
    sql = "SELECT json_extract(data, '$.text') FROM events WHERE task_id = ? AND +type = 'task.unfinished' AND at >= ?"
    return {text for (text,) in store.execute(sql, task_id, moment)}
