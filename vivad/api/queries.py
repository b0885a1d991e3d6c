"""The SQL behind the replies."""

import hashlib
import json

from vivad.model.execution import SUCCEEDED, UNPRICED, Execution
from vivad.model.work import Task
from vivad.store.journal import Event
from vivad.store.store import Store
from vivad.store.task_facts import TASK_TREE
from vivad.worktrees.queries import Place, newest_in

_ONE_OF = "IN (SELECT value FROM json_each(?))"


def _reach(viewer: Execution | None, column: str = "task_id") -> dict[str, object]:
    return {f"{column} IN {TASK_TREE}": viewer.task_id if viewer else None}


def tasks(store: Store, viewer: Execution | None, place: Place, status: str | None, limit: int) -> list[Task]:
    return newest_in(store, Task, place, limit, {"status = ?": status} | _reach(viewer, "id"))


def executions(
    store: Store,
    viewer: Execution | None,
    place: Place,
    task_id: str | None,
    member_id: str | None,
    status: str | None,
    limit: int,
) -> list[Execution]:
    plus = "+" if task_id or viewer else ""  # A task's index is the narrowest.
    filters: dict[str, object] = {
        "task_id = ?": task_id,
        f"{plus}member_id = ?": member_id,
        f"{plus}status = ?": status,
    }
    return newest_in(store, Execution, place, limit, filters | _reach(viewer))


def events(
    store: Store,
    viewer: Execution | None,
    type: str | None,
    task_id: str | None,
    limit: int,
    after: int | None,
    askers: list[str] | None = None,
) -> list[Event]:
    asked = {f"json_extract(data, '$.request.id') {_ONE_OF}": json.dumps(askers) if askers else None}
    return store.journal.read(type, _reach(viewer) | asked | {"task_id = ?": task_id}, limit, after)


def asked_by(store: Store, viewer: Execution, askers: list[str]) -> list[Execution]:
    asked = {f"json_extract(request, '$.id') {_ONE_OF}": json.dumps(askers), "settled = ?": True}
    return store[Execution].newest(100_000, _reach(viewer) | asked)


def unsuccessful_since(store: Store, row: int, limit: int) -> tuple[list[Execution], int]:
    """With the number of all executions since that row."""
    found = store[Execution].where(f"rowid > ? AND NOT {SUCCEEDED} LIMIT ?", row, limit)
    return found, store.value("SELECT count(*) FROM executions WHERE rowid > ?", row)


def tasks_written_since(store: Store, row: int, limit: int) -> list[str]:
    """Those with a worktree."""
    written = "SELECT DISTINCT task_id FROM executions WHERE rowid > ? AND changed LIMIT ?"
    return [id for (id,) in store.execute(written, row, limit)]


def execution_of(store: Store, dispatch_id: str | None) -> Execution | None:
    return store[Execution].first("dispatch_id = ?", dispatch_id)


def ran_since_cancelled(store: Store, task_id: str) -> bool:
    last = """SELECT type FROM events WHERE task_id = ? AND +type IN ('execution.finished', 'dispatch.cancelled')
        ORDER BY seq DESC LIMIT 1"""
    return bool(store.value(last, task_id) == "execution.finished")


def subtasks(store: Store, task_id: str) -> list[Task]:
    return store[Task].where("parent_id = ? ORDER BY rowid", task_id)


def cost_of(store: Store, task_id: str) -> tuple[float, int]:
    """With the number of runs that have no price."""
    sums = f"SELECT total(cost_usd), total(settled AND {UNPRICED}) FROM executions WHERE task_id = ?"
    cost, unpriced = store.execute(sums, task_id).fetchone()
    return cost, int(unpriced)


def title_and_status(store: Store, task_id: str) -> tuple[str, str]:
    title, status = store.execute("SELECT title, status FROM tasks WHERE id = ?", task_id).fetchone()
    return title, status


def counts(store: Store) -> dict[str, int]:
    return dict(store.execute("SELECT id, n FROM counts").fetchall())


def dismiss(store: Store, subject: str | None) -> list[str]:
    return store.notices.clear_where("?1 IS NULL OR id = ?1 OR task_id = ?1", subject)


def saved_reply(store: Store, key: str) -> tuple[str, bytes] | None:
    known: tuple[str, bytes] | None = store.execute("SELECT digest, result FROM replies WHERE id = ?", key).fetchone()
    return known


def save_reply(store: Store, key: str, at: str, digest: str, result: bytes, expired: str) -> None:
    """Each new reply clears away a few old ones, so there is never a large sweep. A digest of their ids stays."""
    store.execute("REPLACE INTO replies VALUES (?, ?, ?, ?)", key, at, digest, result)
    for (old,) in store.execute("SELECT id FROM replies WHERE at < ? LIMIT 4", expired).fetchall():
        store.execute("INSERT OR IGNORE INTO spent_requests VALUES (?)", _spent_key(old))
        store.execute("DELETE FROM replies WHERE id = ?", old)


def is_spent(store: Store, key: str) -> bool:
    return bool(store.value("SELECT 1 FROM spent_requests WHERE key = ?", _spent_key(key)))


def _spent_key(key: str) -> bytes:
    return hashlib.sha256(key.encode()).digest()[:16]


def task_awaiting(store: Store, member_id: str) -> str | None:
    """One with a run, live or queued, that the member does or is to review."""
    meant = "? IN (json_extract(spec, '$.member_id'), json_extract(spec, '$.reviewer'))"
    sql = f"""SELECT task_id FROM executions WHERE NOT settled AND {meant}
        UNION ALL SELECT task_id FROM queue WHERE {meant}"""
    task_id: str | None = store.value(sql, member_id, member_id)
    return task_id


def repository_reviewed_by(store: Store, member_id: str) -> str | None:
    path: str | None = store.value("SELECT path FROM repositories WHERE review = ?", member_id)
    return path


def move_tasks(store: Store, project_id: str, workspace_id: str) -> None:
    store.execute("UPDATE tasks SET workspace_id = ? WHERE project_id = ?", workspace_id, project_id)
