"""Tasks and executions, by the place that they belong to."""

import json
from pathlib import Path
from typing import TypeVar

from vivad.git.layout import git_dir, read_line
from vivad.model.execution import Execution
from vivad.model.places import Project, Workspace
from vivad.model.work import Task
from vivad.store.store import Store
from vivad.worktrees.queries import current_workspace, innermost_repository
from vivad.worktrees.registry import EVERY_WORKSPACE

_Listed = TypeVar("_Listed", Task, Execution)
_REPOSITORIES = {Task: ("repositories", "$[0]"), Execution: ("checkouts", "$[0].repository")}


def scope_of(store: Store, project: str | None, workspace: str | None, owner: bool) -> tuple[str | None, str | None]:
    """The ids of the project and the workspace that a list keeps to. The owner's default is the workspace in use."""
    if workspace is None:
        within = current_workspace(store) if owner and project is None else None
    else:
        within = None if workspace == EVERY_WORKSPACE else store[Workspace].find(workspace)
    return None if project is None else store[Project].find(project).id, within.id if within else None


def place_filters(store: Store, project: str | None, workspace: str | None, owner: bool) -> dict[str, object]:
    return dict(zip(("project_id = ?", "workspace_id = ?"), scope_of(store, project, workspace, owner), strict=True))


def repository_around(store: Store, place: Path) -> str:
    """The innermost one that is registered, also from a worktree of it. It need not be on the disk any more."""
    found = next(filter(None, map(git_dir, (place, *place.parents))), None)
    inside = found.parent.parent if found and read_line(found / "commondir") else place
    around = innermost_repository(store, inside)
    return around.path if around else str(place)


def newest_in(
    store: Store, record: type[_Listed], place: Path | None, limit: int, filters: dict[str, object]
) -> list[_Listed]:
    """`Table.newest`, within the repository at or around `place`, if one is given."""
    table = store[record]
    if place is None:
        return table.newest(limit, filters)
    column, first = _REPOSITORIES[record]
    # As the index has it: the only repository, or '' for several.
    key = f"{column} != '[]' AND iif(json_array_length({column}) > 1, '', json_extract({column}, '{first}'))"
    ways = (f"{key} = ?", f"{key} = '' AND instr({column}, json_quote(?))")
    repository = repository_around(store, place)
    ids = [each.id for way in ways for each in table.newest(limit, filters | {way: repository})]
    return table.newest(limit, {"id IN (SELECT value FROM json_each(?))": json.dumps(ids)})
