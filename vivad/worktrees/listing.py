"""Tasks and executions, by the place that they belong to."""

from pathlib import Path

from vivad.git.layout import git_dir, read_line
from vivad.model.language import english
from vivad.model.places import Project, Workspace
from vivad.store.store import Store
from vivad.worktrees.queries import Place, current_workspace, innermost_repository, worktrees_of
from vivad.worktrees.registry import EVERY_WORKSPACE


def scope_of(store: Store, project: str | None, workspace: str | None, in_use: bool) -> tuple[str | None, str | None]:
    """The ids of the project and the workspace that a list keeps to. `in_use` makes the one in use the default."""
    if workspace is None:
        within = current_workspace(store) if in_use and project is None else None
    else:
        within = None if workspace == EVERY_WORKSPACE else store[Workspace].find(workspace)
    return None if project is None else store[Project].find(project).id, within.id if within else None


def repository_around(store: Store, place: Path) -> str:
    """The innermost one that is registered, also from a worktree of it. It need not be on the disk any more."""
    found = next(filter(None, map(git_dir, (place, *place.parents))), None)
    inside = found.parent.parent if found and read_line(found / "commondir") else place
    around = innermost_repository(store, inside)
    return around.path if around else str(place)


def place_meant(store: Store, project: str | None, workspace: str | None, folder: Path | None, in_use: bool) -> Place:
    return Place(*scope_of(store, project, workspace, in_use), repository_around(store, folder) if folder else None)


def base_lines(store: Store, task_id: str) -> list[str]:
    """Where its worktrees started, and which branch of the owner's each works for."""
    lines: list[str | None] = []
    for each in worktrees_of(store, task_id):
        lines += [each.start, each.note]
        if link := each.link:
            lines.append(
                english(f"out of step with {link.branch}: {link.problem}") if link.problem else f"for {link.branch}"
            )
    return list(dict.fromkeys(filter(None, lines)))
