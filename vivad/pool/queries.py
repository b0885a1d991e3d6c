"""The SQL of the pool."""

from vivad.model.where import HERE
from vivad.store.store import Store


def last_place(store: Store, task_id: str, variant: str | None) -> str | None:
    """The machine of the task's last write run, or else of its last run. None if it has had no run."""
    sql = """SELECT coalesce(json_extract(spec, '$.machine'), ?) FROM executions
        WHERE task_id = ? AND json_extract(spec, '$.options.variant') IS ?
        ORDER BY json_extract(spec, '$.mode') = 'write' DESC, rowid DESC LIMIT 1"""
    place: str | None = store.value(sql, HERE, task_id, variant)
    return place


def has_left(store: Store, task_id: str) -> bool:
    """Whether a run of the task has been on another machine, or one that is queued may go there."""
    sql = """SELECT 1 FROM executions WHERE task_id = ?1 AND json_extract(spec, '$.machine') IS NOT NULL
        UNION ALL SELECT 1 FROM queue WHERE task_id = ?1 AND json_extract(spec, '$.options.on') != ?2"""
    return bool(store.value(sql, task_id, HERE))
