"""Workspaces and projects."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta

from vivad.api.call import Call
from vivad.api.command import Id, command
from vivad.api.vetting import find_repositories
from vivad.model.errors import VivaError
from vivad.model.options import Arguments, about
from vivad.model.places import Project, Workspace
from vivad.model.record import stamp
from vivad.protocol.events import ProjectBound, ProjectRemoved, WorkspaceOpened, WorkspaceRemoved
from vivad.store.store import Store
from vivad.system.component import component
from vivad.worktrees import registry
from vivad.worktrees.listing import place_filters

Name = Annotated[str, Meta(min_length=1, max_length=100)]


class NewWorkspace(Arguments):
    name: Name
    path: Annotated[str | None, about("Repositories in this folder join it on first use.")] = None


class NewProject(Arguments):
    name: Name
    repo: list[str] = []
    workspace: str | None = None


class InWorkspace(Arguments):
    workspace: str | None = None


class Binding(Id):
    repo: str = "."


@component
class WorkspaceHandlers:
    store: Store

    @command("workspace.add", changes=True, tool=False)
    def add_workspace(self, call: Call, args: NewWorkspace) -> Workspace:
        """Register a workspace: a long-lived context that holds projects."""
        path = None if args.path is None else call.path(args.path)
        if path and not path.is_dir():
            raise VivaError("NOT_FOUND", f"{path} is not a folder", "Create it first, or leave --path out.")
        return registry.add_workspace(self.store, self._unused(Workspace, args.name), path)

    @command("workspace.list")
    def list_workspaces(self, call: Call, args: Arguments) -> list[dict[str, Any]]:
        """The workspaces, each with the names of its projects."""
        projects = self.store[Project].where("1 ORDER BY name")
        return [
            msgspec.structs.asdict(each) | {"projects": [one.name for one in projects if one.workspace_id == each.id]}
            for each in self.store[Workspace].where("1 ORDER BY name")
        ]

    @command("workspace.use", changes=True, tool=False)
    def use_workspace(self, call: Call, args: Id) -> Workspace | dict[str, None]:
        """Make lists show one workspace, or with `all` every one. No task or run changes."""
        store = self.store
        chosen = None if args.id == registry.EVERY_WORKSPACE else store[Workspace].find(args.id)
        store.execute('UPDATE workspaces SET "current" = 0')
        self.store.journal.append(WorkspaceOpened(chosen.id if chosen else None))
        return store[Workspace].update(chosen, current=True, last_opened_at=stamp()) if chosen else {"id": None}

    @command("workspace.remove", changes=True, tool=False)
    def remove_workspace(self, call: Call, args: Id) -> Workspace:
        """Forget a workspace that has no project. Its folder is not touched."""
        store = self.store
        workspace = store[Workspace].find(args.id)
        if project := store[Project].first("workspace_id = ?", workspace.id):
            hint = "Remove its projects first, with `vivactl project remove`."
            raise VivaError("CONFLICT", f"the workspace {workspace.name} holds the project {project.name}", hint)
        store[Workspace].delete(workspace.id)
        self.store.journal.append(WorkspaceRemoved.of(workspace))
        return workspace

    @command("project.add", changes=True, tool=False)
    async def add_project(self, call: Call, args: NewProject) -> Project:
        """Name a body of work, and bind repositories to it."""
        repositories = await find_repositories(call, args.repo, not args.repo)

        def add() -> Project:
            named = (
                self.store[Workspace].find(args.workspace) if args.workspace else registry.current_workspace(self.store)
            )
            workspace = named or registry.workspace_around(self.store, next(iter(repositories), None))
            return registry.add_project(self.store, self._unused(Project, args.name), workspace, repositories)

        return call.commit(add)

    @command("project.list")
    def list_projects(self, call: Call, args: InWorkspace) -> list[dict[str, Any]]:
        """The projects, with their repositories."""
        store = self.store
        return [
            msgspec.structs.asdict(each) | {"workspace": store[Workspace].get(each.workspace_id).name}
            for each in self.projects_in(None, args.workspace)
        ]

    def projects_in(self, project: str | None, workspace: str | None) -> list[Project]:
        project_id, workspace_id = place_filters(self.store, project, workspace, owner=True).values()
        within = "id = coalesce(?, id) AND workspace_id = coalesce(?, workspace_id) ORDER BY name"
        return self.store[Project].where(within, project_id, workspace_id)

    @command("project.bind", changes=True, tool=False)
    async def bind(self, call: Call, args: Binding) -> Project:
        """Add a repository to a project. It may be in others too."""
        (path,) = await find_repositories(call, [args.repo], False)

        def change() -> Project:
            project = self.store[Project].find(args.id)
            paths = dict.fromkeys([*project.repositories, registry.record_repository(self.store, path).path])
            self.store.journal.append(ProjectBound(id=project.id, repository=str(path)))
            return self.store[Project].update(project, repositories=list(paths))

        return call.commit(change)

    @command("project.unbind", changes=True, tool=False)
    def unbind(self, call: Call, args: Binding) -> Project:
        """Take a repository out of a project. Tasks keep the project that they have."""
        project, path = self.store[Project].find(args.id), call.path(args.repo)
        bound = [each for each in project.repositories if path.is_relative_to(each)]
        if not bound:
            hint = "See `vivactl project list`."
            raise VivaError("NOT_FOUND", f"{path} is not a repository of the project {project.name}", hint)
        return registry.unbind(self.store, project, max(bound, key=len))

    @command("project.remove", changes=True, tool=False)
    def remove_project(self, call: Call, args: Id) -> Project:
        """Forget a project that no task, knowledge or schedule names."""
        store = self.store
        project = store[Project].find(args.id)
        for table in ("tasks", "knowledge", "schedules"):
            if store.value(f"SELECT 1 FROM {table} WHERE project_id = ?", project.id):
                hint = "To keep new tasks out of it, take its repositories out with `vivactl project unbind`."
                raise VivaError(
                    "CONFLICT", f"the project {project.name} has {table}, which would be left without it", hint
                )
        store[Project].delete(project.id)
        self.store.journal.append(ProjectRemoved.of(project))
        return project

    def _unused(self, kind: type[Workspace | Project], given: str) -> str:
        name, noun = " ".join(given.split()), kind.__name__.lower()
        if not name or not name.isprintable() or (kind is Workspace and name == registry.EVERY_WORKSPACE):
            raise VivaError("INVALID", f"{given!r} cannot be the name of a {noun}", "Choose another name.")
        if self.store.value(f"SELECT 1 FROM {kind.table} WHERE name = ?", name):
            raise VivaError("CONFLICT", f"there is already a {noun} {name}", f"See `vivactl {noun} list`.")
        return name
