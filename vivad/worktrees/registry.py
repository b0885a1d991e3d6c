"""Files repositories and tasks under projects and workspaces. What changes anything belongs in a transaction."""

import itertools
from pathlib import Path

from vivad.model.errors import VivaError
from vivad.model.places import Project, Repository, Workspace
from vivad.model.work import Task
from vivad.viva import Viva

DEFAULT_WORKSPACE = "default"
EVERY_WORKSPACE = "all"


def file_under(viva: Viva, task: Task, project: str | None) -> None:
    """Before the task is stored."""
    if found := project_for(viva, task.repositories, project):
        task.project_id, task.workspace_id = found.id, found.workspace_id


def project_for(viva: Viva, repositories: list[str], project: str | None) -> Project | None:
    """The project named, or the only one that has all these repositories, or else the first one's only project."""
    if project is not None:
        named = viva.store[Project].find(project)
        if foreign := [path for path in repositories if path not in named.repositories]:
            hint = f"Bind it with `vivactl project bind {named.id} PATH`, or name another project."
            raise VivaError("INVALID", f"{foreign[0]} is not a repository of the project {named.name}", hint)
        return named
    if not repositories:
        return None
    for path in repositories:
        register(viva, Path(path))
    projects = projects_of(viva, repositories[0])
    projects = [each for each in projects if set(repositories) <= set(each.repositories)] or projects
    if len(projects) > 1:
        names = ", ".join(each.name for each in projects)
        raise VivaError("INVALID", f"{repositories[0]} is in several projects: {names}", "Name one with --project.")
    return projects[0]


def register(viva: Viva, path: Path) -> Repository:
    """A repository that is in no project gets one of its own name."""
    if not projects_of(viva, str(path)):
        stem = path.name or "project"
        names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        name = next(name for name in names if not viva.store[Project].first("name = ?", name))
        add_project(viva, name, workspace_around(viva, path), [path])
    return record_repository(viva, path)


def record_repository(viva: Viva, path: Path) -> Repository:
    if known := repository_at(viva, str(path)):
        return known
    repository = viva.store[Repository].insert(Repository(id=viva.store[Repository].new_id(), path=str(path)))
    viva.journal.append("repository.registered", id=repository.id, path=repository.path)
    return repository


def repository_at(viva: Viva, path: str) -> Repository | None:
    return viva.store[Repository].first("path = ?", path)


def projects_of(viva: Viva, repository: str) -> list[Project]:
    return viva.store[Project].where("? IN (SELECT value FROM json_each(repositories)) ORDER BY name", repository)


def add_project(viva: Viva, name: str, workspace: Workspace, repositories: list[Path]) -> Project:
    paths = [record_repository(viva, path).path for path in dict.fromkeys(repositories)]
    project = Project(id=viva.store[Project].new_id(), name=name, workspace_id=workspace.id, repositories=paths)
    viva.journal.append("project.added", id=project.id, name=name, workspace_id=workspace.id, repositories=paths)
    return viva.store[Project].insert(project)


def unbind(viva: Viva, project: Project, repository: str) -> Project:
    viva.journal.append("project.unbound", id=project.id, repository=repository)
    return viva.store[Project].update(project, repositories=[p for p in project.repositories if p != repository])


def add_workspace(viva: Viva, name: str, path: Path | None) -> Workspace:
    workspace = Workspace(id=viva.store[Workspace].new_id(), name=name)
    if path:
        workspace.path, workspace.is_git = str(path), (path / ".git").exists()
    viva.journal.append("workspace.added", id=workspace.id, name=name, path=workspace.path)
    return viva.store[Workspace].insert(workspace)


def workspace_around(viva: Viva, path: Path | None) -> Workspace:
    """The innermost workspace whose folder holds `path`, or else the default one."""
    for workspace in viva.store[Workspace].where("path IS NOT NULL ORDER BY length(path) DESC"):
        if path and workspace.path and path.is_relative_to(workspace.path):
            return workspace
    return viva.store[Workspace].first("name = ?", DEFAULT_WORKSPACE) or add_workspace(viva, DEFAULT_WORKSPACE, None)


def current_workspace(viva: Viva) -> Workspace | None:
    return viva.store[Workspace].first('"current"')
