"""The rows that a task's result is decided from."""

from vivad.model.execution import Dispatch, Execution
from vivad.store.journal import Event
from vivad.store.store import Store

TASK_TREE = """(WITH RECURSIVE tree(id) AS (SELECT ? UNION ALL
    SELECT tasks.id FROM tasks JOIN tree ON parent_id = tree.id) SELECT id FROM tree)"""
# Their number does not grow with the task's history.
_DECIDING = """rowid IN (
    SELECT max(rowid) FROM executions WHERE task_id = ?1 GROUP BY writes, json_extract(spec, '$.options.variant'),
        settled, changed IS 1, json_extract(spec, '$.options.check') IS NULL, succeeded
    UNION SELECT executions.rowid FROM notices JOIN executions USING (id) WHERE notices.task_id = ?1
    ) ORDER BY rowid"""


def deciding_runs(store: Store, task_id: str) -> list[Execution]:
    return store[Execution].where(_DECIDING, task_id)


def reviews_of(store: Store, task_id: str, variant: str | None) -> list[Execution]:
    """The runs that have reviewed a task's work, whichever task they belong to. Oldest first."""
    about = "json_extract(review, '$.task_id') = ? AND json_extract(review, '$.variant') IS ?"
    return store[Execution].where(f"review IS NOT NULL AND {about} ORDER BY rowid", task_id, variant)


def not_continued(store: Store, run: Execution) -> list[Event]:
    """The last such event, if any."""
    clause = "task_id = ? AND +type = 'execution.not_continued' AND execution_id = ? ORDER BY seq DESC LIMIT 1"
    return store.journal.where(clause, run.task_id, run.id)


def queued_for(store: Store, task_id: str) -> list[Dispatch]:
    return store[Dispatch].where("task_id = ? ORDER BY rowid", task_id)


def unanswered(store: Store, task_id: str) -> list[str]:
    return [id for (id,) in store.execute("SELECT id FROM notices WHERE task_id = ? AND kind = 'question'", task_id)]
