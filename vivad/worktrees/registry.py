"""Files repositories and tasks under projects and workspaces. What changes anything belongs in a transaction."""

import itertools
from pathlib import Path

from vivad.model.errors import VivaError
from vivad.model.places import Project, Repository, Workspace
from vivad.model.work import Task
from vivad.protocol.events import ProjectAdded, ProjectUnbound, RepositoryRegistered, WorkspaceAdded
from vivad.store.repositories import repository_at
from vivad.store.store import Store
from vivad.worktrees.queries import named, projects_of, workspaces

DEFAULT_WORKSPACE = "default"
EVERY_WORKSPACE = "all"


def file_under(store: Store, task: Task, project: str | None) -> None:
    """Before the task is stored."""
    if found := project_for(store, task.repositories, project):
        task.project_id, task.workspace_id = found.id, found.workspace_id


def project_for(store: Store, repositories: list[str], project: str | None) -> Project | None:
    """The project named, or the only one that has all these repositories, or else the first one's only project."""
    if project is not None:
        chosen = store[Project].find(project)
        if foreign := [path for path in repositories if path not in chosen.repositories]:
            hint = f"Bind it with `vivactl project bind {chosen.id} PATH`, or name another project."
            raise VivaError("INVALID", f"{foreign[0]} is not a repository of the project {chosen.name}", hint)
        return chosen
    if not repositories:
        return None
    for path in repositories:
        register(store, Path(path))
    projects = projects_of(store, repositories[0])
    projects = [each for each in projects if set(repositories) <= set(each.repositories)] or projects
    if len(projects) > 1:
        names = ", ".join(each.name for each in projects)
        raise VivaError("INVALID", f"{repositories[0]} is in several projects: {names}", "Name one with --project.")
    return projects[0]


def register(store: Store, path: Path) -> Repository:
    """A repository that is in no project gets one of its own name."""
    if not projects_of(store, str(path)):
        stem = path.name or "project"
        names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        name = next(name for name in names if not named(store, Project, name))
        add_project(store, name, workspace_around(store, path), [path])
    return record_repository(store, path)


def record_repository(store: Store, path: Path) -> Repository:
    if known := repository_at(store, str(path)):
        return known
    repository = store[Repository].insert(Repository(id=store[Repository].new_id(), path=str(path)))
    store.journal.append(RepositoryRegistered.of(repository))
    return repository


def add_project(store: Store, name: str, workspace: Workspace, repositories: list[Path]) -> Project:
    paths = [record_repository(store, path).path for path in dict.fromkeys(repositories)]
    project = Project(id=store[Project].new_id(), name=name, workspace_id=workspace.id, repositories=paths)
    store.journal.append(ProjectAdded(id=project.id, name=name, workspace_id=workspace.id, repositories=paths))
    return store[Project].insert(project)


def unbind(store: Store, project: Project, repository: str) -> Project:
    store.journal.append(ProjectUnbound(id=project.id, repository=repository))
    return store[Project].update(project, repositories=[p for p in project.repositories if p != repository])


def add_workspace(store: Store, name: str, path: Path | None) -> Workspace:
    workspace = Workspace(id=store[Workspace].new_id(), name=name)
    if path:
        workspace.path, workspace.is_git = str(path), (path / ".git").exists()
    store.journal.append(WorkspaceAdded(id=workspace.id, name=name, path=workspace.path))
    return store[Workspace].insert(workspace)


def workspace_around(store: Store, path: Path | None) -> Workspace:
    """The innermost workspace whose folder holds `path`, or else the default one."""
    for workspace in sorted(workspaces(store), key=lambda each: -len(each.path or "")):
        if path and workspace.path and path.is_relative_to(workspace.path):
            return workspace
    return named(store, Workspace, DEFAULT_WORKSPACE) or add_workspace(store, DEFAULT_WORKSPACE, None)
