"""The SQL of workspaces, projects, repositories and worktrees."""

import json
from pathlib import Path
from typing import NamedTuple, TypeVar

from vivad.model.check import Check
from vivad.model.execution import Execution
from vivad.model.places import Project, Repository, Workspace, Worktree
from vivad.model.work import Task, worktree_key
from vivad.store.store import Store

_Named = TypeVar("_Named", bound=Workspace | Project)


def named(store: Store, kind: type[_Named], name: str) -> _Named | None:
    return store[kind].first("name = ?", name)


def workspaces(store: Store) -> list[Workspace]:
    return store[Workspace].where("1 ORDER BY name")


def leave_workspace(store: Store) -> None:
    store.execute('UPDATE workspaces SET "current" = 0')


def projects(store: Store, project_id: str | None = None, workspace_id: str | None = None) -> list[Project]:
    within = "id = coalesce(?, id) AND workspace_id = coalesce(?, workspace_id) ORDER BY name"
    return store[Project].where(within, project_id, workspace_id)


def table_naming(store: Store, project: Project) -> str | None:
    tables = ("tasks", "knowledge", "schedules")
    return next((it for it in tables if store.value(f"SELECT 1 FROM {it} WHERE project_id = ?", project.id)), None)


def repositories(store: Store) -> list[Repository]:
    return store[Repository].where("1 ORDER BY path")


def repository_known_as(store: Store, id: str, path: Path) -> Repository | None:
    return store[Repository].first("id = ? OR path = ?", id, str(path))


def innermost_repository(store: Store, path: Path) -> Repository | None:
    return store[Repository].first("instr(? || '/', path || '/') = 1 ORDER BY length(path) DESC", str(path))


def projects_of(store: Store, repository: str) -> list[Project]:
    return store[Project].where("? IN (SELECT value FROM json_each(repositories)) ORDER BY name", repository)


def current_workspace(store: Store) -> Workspace | None:
    return store[Workspace].first('"current"')


def live_worktrees(
    store: Store,
    project: str | None = None,
    workspace: str | None = None,
    task: str | None = None,
    repository: str | None = None,
    limit: int = -1,
) -> list[Worktree]:
    """Newest first."""
    of_task = "EXISTS (SELECT 1 FROM tasks WHERE id = task_id AND {} = ?)".format
    filters: dict[str, object] = {of_task("project_id"): project, of_task("workspace_id"): workspace}
    filters |= {"task_id = ?": task, "repository = ?": repository, "removed_at IS NULL AND ?": True}
    return store[Worktree].newest(limit, filters)


def unremoved_worktrees(store: Store, repository: str) -> list[Worktree]:
    return store[Worktree].where("repository = ? AND removed_at IS NULL", repository)


def worktree_at(store: Store, path: str) -> Worktree | None:
    return store[Worktree].first("path = ? AND removed_at IS NULL", path)


def worktrees_of(store: Store, task_id: str) -> list[Worktree]:
    return store[Worktree].where("task_id = ? AND removed_at IS NULL ORDER BY rowid", task_id)


def latest_worktrees(store: Store, task_id: str) -> list[Worktree]:
    """With those that were removed, unless another has taken the same place."""
    return list({each.path: each for each in store[Worktree].where("task_id = ? ORDER BY rowid", task_id)}.values())


def write_runs(store: Store, task_id: str, variant: str | None, last: int = -1) -> list[Execution]:
    """The runs that wrote a variant's worktrees, oldest first: all of them, or the `last` few."""
    filters: dict[str, object] = {"task_id = ?": task_id, "writes = ?": worktree_key(task_id, variant)}
    return store[Execution].newest(last, filters)[::-1]


def checks_of_runs(store: Store, worktree: Worktree, last: int) -> list[Check]:
    """The last that passed or failed after its write runs, oldest first."""
    judged = """task_id = ? AND result IN ('passed', 'failed', 'timed_out')
        AND (SELECT writes FROM executions WHERE id = execution_id) = ? ORDER BY rowid DESC LIMIT ?"""
    return store[Check].where(judged, worktree.task_id, worktree_key(worktree.task_id, worktree.variant), last)[::-1]


def was_written(store: Store, worktree: Worktree) -> bool:
    writers = "SELECT 1 FROM executions WHERE task_id = ? AND writes = ? AND started_at >= ?"
    key = worktree_key(worktree.task_id, worktree.variant)
    return bool(store.value(writers, worktree.task_id, key, worktree.created_at))


_Listed = TypeVar("_Listed", Task, Execution)
_REPOSITORIES = {Task: ("repositories", "$[0]"), Execution: ("checkouts", "$[0].repository")}


class Place(NamedTuple):
    """What a list keeps to."""

    project_id: str | None
    workspace_id: str | None
    repository: str | None


def newest_in(
    store: Store, record: type[_Listed], place: Place, limit: int, filters: dict[str, object]
) -> list[_Listed]:
    """`Table.newest`, within a place."""
    table, repository = store[record], place.repository
    filters = filters | {"project_id = ?": place.project_id, "workspace_id = ?": place.workspace_id}
    if repository is None:
        return table.newest(limit, filters)
    column, first = _REPOSITORIES[record]
    # As the index has it: the only repository, or '' for several.
    key = f"{column} != '[]' AND iif(json_array_length({column}) > 1, '', json_extract({column}, '{first}'))"
    ways = (f"{key} = ?", f"{key} = '' AND instr({column}, json_quote(?))")
    ids = [each.id for way in ways for each in table.newest(limit, filters | {way: repository})]
    return table.newest(limit, {"id IN (SELECT value FROM json_each(?))": json.dumps(ids)})


def adopted_tasks(store: Store) -> dict[str, Task]:
    """The open ones, by the owner's checkout."""
    found = store[Task].where("status = 'open' AND json_extract(origin, '$.adopted')")
    return {(task.origin and task.origin.checkout) or task.repositories[0]: task for task in found}


def unfinished_in(store: Store, repository: str) -> list[Task]:
    return store[Task].where("status = 'open' AND instr(repositories, json_quote(?))", repository)


_PLAIN_PATHS = ("worktrees", "pushed_branches", "tried_pushes", "signed_commits", "trials", "deliveries")
_JSON_PATHS = {
    "projects": ("repositories",),
    "tasks": ("repositories", "outputs", "work_location"),
    "executions": ("checkouts", "evidence"),
    "schedules": ("terms",),
}


def rename_repository(store: Store, old: str, new: str) -> None:
    """In the open transaction. Where a run worked is a fact of history, and stays."""
    for table in _PLAIN_PATHS:
        store.execute(f"UPDATE OR REPLACE {table} SET repository = ? WHERE repository = ?", new, old)
    for table, column in ((table, column) for table, columns in _JSON_PATHS.items() for column in columns):
        changed = f"replace({column}, json_quote(?), json_quote(?))"
        store.execute(f"UPDATE {table} SET {column} = {changed} WHERE instr({column}, json_quote(?))", old, new, old)
    moved = "json_set(origin, '$.checkout', ? || substr(json_extract(origin, '$.checkout'), length(?) + 1))"
    inside = "instr(json_extract(origin, '$.checkout'), ? || '/') = 1"
    store.execute(f"UPDATE tasks SET origin = {moved} WHERE {inside}", new, old, old)
