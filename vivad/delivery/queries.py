"""The SQL of issues and deliveries."""

from pathlib import Path

from vivad.store.store import Store


def task_of_issue(store: Store, key: str) -> str | None:
    task_id: str | None = store.value("SELECT task_id FROM taken_issues WHERE id = ?", key)
    return task_id


def take_issue(store: Store, key: str, task_id: str) -> None:
    store.execute("REPLACE INTO taken_issues VALUES (?, ?)", key, task_id)


def stems_from_issue(store: Store, task_id: str) -> bool:
    above = """WITH RECURSIVE line(id, github) AS (SELECT ?, NULL
        UNION ALL SELECT parent_id, tasks.github FROM tasks JOIN line USING (id))"""
    return bool(store.value(f"{above} SELECT 1 FROM line WHERE json_extract(github, '$.issue')", task_id))


def last_pushed(store: Store, repository: Path, branch: str) -> str | None:
    sql = "SELECT commit_id FROM pushed_branches WHERE repository = ? AND branch = ?"
    commit: str | None = store.value(sql, str(repository), branch)
    return commit


def record_push(store: Store, repository: Path, branch: str, commit: str) -> None:
    store.execute("REPLACE INTO pushed_branches VALUES (?, ?, ?)", str(repository), branch, commit)


def has_twins(store: Store, repository: Path) -> bool:
    return bool(store.value("SELECT 1 FROM signed_commits WHERE repository = ?", str(repository)))


def signed_twin(store: Store, repository: Path, commit: str) -> str | None:
    sql = "SELECT signed FROM signed_commits WHERE repository = ? AND unsigned = ?"
    twin: str | None = store.value(sql, str(repository), commit)
    return twin


def record_twin(store: Store, repository: Path, commit: str, twin: str) -> None:
    store.execute("REPLACE INTO signed_commits VALUES (?, ?, ?)", str(repository), commit, twin)
