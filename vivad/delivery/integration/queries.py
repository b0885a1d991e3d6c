"""The SQL of the integration."""

from vivad.model.places import Worktree
from vivad.model.trial import Trial
from vivad.model.work import Task
from vivad.store.store import Store

_OF_OPEN_TASK = "removed_at IS NULL AND (SELECT status FROM tasks WHERE id = task_id) = 'open'"
_OPEN = f"candidate IS NOT NULL AND {_OF_OPEN_TASK}"


def open_worktrees(store: Store, repository: str) -> list[Worktree]:
    """Those with a candidate, oldest task first."""
    by_age = "(SELECT rowid FROM tasks WHERE id = task_id), rowid"
    return store[Worktree].where(f"repository = ? AND {_OPEN} ORDER BY {by_age}", repository)


def repositories_with_work(store: Store) -> list[str]:
    return [path for (path,) in store.execute(f"SELECT DISTINCT repository FROM worktrees WHERE {_OPEN}")]


def without_candidate(store: Store) -> list[Worktree]:
    """Open work for which no commit is fixed: it is from before an upgrade, or git could not read it."""
    found = store[Worktree].where(f"candidate IS NULL AND {_OF_OPEN_TASK}")
    return [it for it in found if (output := it.among(store[Task].get(it.task_id).outputs)) and output.changed]


def task_number(store: Store, task_id: str) -> int:
    return int(store.value("SELECT rowid FROM tasks WHERE id = ?", task_id))


def attempts(store: Store, key: str) -> list[Trial]:
    return store[Trial].where('"key" = ? AND result IS NOT NULL ORDER BY rowid', key)


def unfinished(store: Store) -> list[Trial]:
    return store[Trial].where("result IS NULL")


def older_than(store: Store, moment: str) -> list[Trial]:
    return store[Trial].where("started_at < ? AND result IS NOT NULL", moment)


def forget_failures(store: Store, repository: str) -> None:
    store.execute("""UPDATE trials SET "key" = '' WHERE repository = ? AND result != 'passed'""", repository)
