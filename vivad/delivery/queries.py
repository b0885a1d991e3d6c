"""The SQL of issues and deliveries."""

from pathlib import Path

from vivad.delivery.records import Shipment
from vivad.model.work import READING_KINDS, Task
from vivad.store.store import Store


def task_of_issue(store: Store, key: str) -> str | None:
    task_id: str | None = store.value("SELECT task_id FROM taken_issues WHERE id = ?", key)
    return task_id


def take_issue(store: Store, key: str, task_id: str) -> None:
    store.execute("REPLACE INTO taken_issues VALUES (?, ?)", key, task_id)


def stems_from_issue(store: Store, task_id: str, or_pull: bool) -> bool:
    above = """WITH RECURSIVE line(id, github, origin) AS (SELECT ?, NULL, NULL
        UNION ALL SELECT parent_id, tasks.github, tasks.origin FROM tasks JOIN line USING (id))"""
    foreign = "json_extract(github, '$.issue') OR ? AND json_extract(origin, '$.pull.number')"
    return bool(store.value(f"{above} SELECT 1 FROM line WHERE {foreign}", task_id, or_pull))


def last_pushed(store: Store, repository: Path, branch: str) -> str | None:
    sql = "SELECT commit_id FROM pushed_branches WHERE repository = ? AND branch = ?"
    commit: str | None = store.value(sql, str(repository), branch)
    return commit


def record_push(store: Store, repository: Path, branch: str, commit: str) -> None:
    store.execute("REPLACE INTO pushed_branches VALUES (?, ?, ?)", str(repository), branch, commit)
    store.execute("DELETE FROM tried_pushes WHERE repository = ? AND branch = ?", str(repository), branch)


def record_try(store: Store, repository: Path, branch: str, commit: str) -> None:
    store.execute("REPLACE INTO tried_pushes VALUES (?, ?, ?)", str(repository), branch, commit)


def tried(store: Store, repository: Path, branch: str) -> list[str]:
    sql = "SELECT commit_id FROM tried_pushes WHERE repository = ? AND branch = ?"
    return [commit for (commit,) in store.execute(sql, str(repository), branch)]


def shipments_of(store: Store, request: str) -> list[Shipment]:
    return store[Shipment].where("request = ? ORDER BY rowid", request)


def unfinished_shipments(store: Store) -> list[Shipment]:
    return store[Shipment].where("state NOT IN ('done', 'failed', 'untold') ORDER BY rowid")


def untold_shipments(store: Store, machine: str) -> list[Shipment]:
    return [each for each in store[Shipment].where("state = 'untold' ORDER BY rowid") if each.machine == machine]


def forget_shipments(store: Store, before: str) -> None:
    """A receipt must keep its failures, or a task that landed in part would be closed."""
    untold = "SELECT request FROM deliveries WHERE state = 'untold'"
    store.execute(
        f"DELETE FROM deliveries WHERE state IN ('done', 'failed') AND at < ? AND request NOT IN ({untold})", before
    )


def open_with_worktrees(store: Store) -> list[str]:
    """Oldest worktree first, so that a task comes after those that it builds on."""
    sql = """SELECT tasks.id FROM tasks JOIN worktrees ON task_id = tasks.id
        WHERE status = 'open' AND removed_at IS NULL GROUP BY tasks.id ORDER BY min(worktrees.rowid)"""
    return [id for (id,) in store.execute(sql)]


def open_reading_tasks(store: Store, idle_since: str) -> list[Task]:
    """Those that have run, but not since then, and have no subtask that is open."""
    clause = f"""status = 'open' AND kind IN ({", ".join("?" * len(READING_KINDS))})
        AND (SELECT max(finished_at) FROM executions WHERE task_id = tasks.id) <= ?
        AND NOT EXISTS (SELECT 1 FROM tasks AS sub WHERE sub.parent_id = tasks.id AND sub.status = 'open')"""
    return store[Task].where(f"{clause} ORDER BY rowid", *READING_KINDS, idle_since)


def has_twins(store: Store, repository: Path) -> bool:
    return bool(store.value("SELECT 1 FROM signed_commits WHERE repository = ?", str(repository)))


def signed_twin(store: Store, repository: Path, commit: str) -> str | None:
    sql = "SELECT signed FROM signed_commits WHERE repository = ? AND unsigned = ?"
    twin: str | None = store.value(sql, str(repository), commit)
    return twin


def record_twin(store: Store, repository: Path, commit: str, twin: str) -> None:
    store.execute("REPLACE INTO signed_commits VALUES (?, ?, ?)", str(repository), commit, twin)


def forget_push(store: Store, repository: Path, branch: str) -> None:
    store.execute("DELETE FROM pushed_branches WHERE repository = ? AND branch = ?", str(repository), branch)
