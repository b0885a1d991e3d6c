"""The SQL of the board and the terminals."""

import json
from typing import Any

from vivad.model.execution import Execution
from vivad.store.store import Store

_WORKTREES = """
SELECT w.id, w.path, w.repository, w.branch, w.variant, w.task_id, t.title, t.status, t.workspace_id, t.project_id,
    (SELECT json_extract(value, '$.insertions', '$.deletions', '$.uncommitted_total') FROM json_each(t.outputs)
        WHERE json_extract(value, '$.worktree') = w.path),
    (SELECT (SELECT result = 'passed' FROM checks WHERE execution_id = executions.id) FROM executions
        WHERE task_id = w.task_id AND writes = w.task_id || '/' || coalesce(w.variant, '') ORDER BY rowid DESC LIMIT 1),
    (SELECT max(seq) FROM events WHERE task_id = w.task_id) || coalesce(w.seen, ''),
    (SELECT id FROM executions WHERE task_id = w.task_id
        AND (w.variant IS NULL OR json_extract(work_location, '$.branch') = w.branch) ORDER BY rowid DESC LIMIT 1)
FROM worktrees AS w INDEXED BY worktrees_live JOIN tasks AS t ON t.id = w.task_id
WHERE w.removed_at IS NULL ORDER BY w.rowid DESC LIMIT ?"""


def worktree_rows(store: Store, limit: int) -> list[tuple[Any, ...]]:
    return store.execute(_WORKTREES, limit).fetchall()


def count(store: Store, name: str) -> int:
    return int(store.value("SELECT n FROM counts WHERE id = ?", name))


def tab_counts(store: Store) -> dict[str, int]:
    return dict(store.execute("SELECT path, json_array_length(tabs) FROM desks").fetchall())


def choices(store: Store) -> dict[str, str]:
    return dict(store.execute("SELECT * FROM workbench_choices").fetchall())


def remember(store: Store, name: str, value: str) -> None:
    store.execute("REPLACE INTO workbench_choices VALUES (?, ?)", name, value)


def task_workspace(store: Store, task_id: str) -> Any:
    return store.value("SELECT workspace_id FROM tasks WHERE id = ?", task_id)


def executions(store: Store, ids: list[str]) -> list[Execution]:
    return store[Execution].where("id IN (SELECT value FROM json_each(?))", json.dumps(ids))


def alive_since(store: Store, moment: str) -> list[Execution]:
    return store[Execution].where("NOT settled") + store[Execution].where("finished_at >= ?", moment)
