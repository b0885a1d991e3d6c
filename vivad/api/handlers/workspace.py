"""Workspaces and projects."""

from vivad.api.call import Call
from vivad.api.command import handles
from vivad.api.queries import move_tasks
from vivad.api.vetting import find_repositories
from vivad.model.errors import VivaError
from vivad.model.options import Arguments
from vivad.model.places import Project, Workspace
from vivad.model.record import stamp
from vivad.protocol import project as projects
from vivad.protocol import workspace as workspaces
from vivad.protocol.command import reply_from
from vivad.protocol.events import ProjectBound, ProjectMoved, ProjectRemoved, WorkspaceOpened, WorkspaceRemoved
from vivad.protocol.project import Binding, ListedProject, NewProject, ProjectView
from vivad.protocol.workspace import EveryWorkspace, ListedWorkspace, NewWorkspace, OneWorkspace, WorkspaceView
from vivad.store.store import Store
from vivad.system.component import component
from vivad.worktrees import queries, registry
from vivad.worktrees.listing import scope_of


@component
class WorkspaceHandlers:
    store: Store

    @handles(workspaces.ADD)
    def add_workspace(self, call: Call, args: NewWorkspace) -> WorkspaceView:
        path = None if args.path is None else call.path(args.path)
        if path and not path.is_dir():
            raise VivaError("NOT_FOUND", f"{path} is not a folder", "Create it first, or leave --path out.")
        return reply_from(WorkspaceView, registry.add_workspace(self.store, self._unused(Workspace, args.name), path))

    @handles(workspaces.LIST)
    def list_workspaces(self, call: Call, args: Arguments) -> list[ListedWorkspace]:
        return [
            reply_from(ListedWorkspace, each, projects=[it.name for it in queries.projects(self.store, None, each.id)])
            for each in queries.workspaces(self.store)
        ]

    @handles(workspaces.USE)
    def use_workspace(self, call: Call, args: OneWorkspace) -> WorkspaceView | EveryWorkspace:
        store = self.store
        chosen = None if args.id == registry.EVERY_WORKSPACE else store[Workspace].find(args.id)
        queries.leave_workspace(store)
        self.store.journal.append(WorkspaceOpened(chosen.id if chosen else None))
        if chosen is None:
            return EveryWorkspace()
        return reply_from(WorkspaceView, store[Workspace].update(chosen, current=True, last_opened_at=stamp()))

    @handles(workspaces.REMOVE)
    def remove_workspace(self, call: Call, args: OneWorkspace) -> WorkspaceView:
        store = self.store
        workspace = store[Workspace].find(args.id)
        if held := queries.projects(store, None, workspace.id):
            hint = "Remove its projects first, with `vivactl project remove`."
            raise VivaError("CONFLICT", f"the workspace {workspace.name} holds the project {held[0].name}", hint)
        store[Workspace].delete(workspace.id)
        self.store.journal.append(WorkspaceRemoved.of(workspace))
        return reply_from(WorkspaceView, workspace)

    @handles(projects.ADD)
    async def add_project(self, call: Call, args: NewProject) -> ProjectView:
        repositories = await find_repositories(call, args.repo, not args.repo)

        def add() -> ProjectView:
            store = self.store
            named = store[Workspace].find(args.workspace) if args.workspace else queries.current_workspace(store)
            workspace = named or registry.workspace_around(self.store, next(iter(repositories), None))
            return reply_from(
                ProjectView, registry.add_project(self.store, self._unused(Project, args.name), workspace, repositories)
            )

        return call.commit(add)

    @handles(projects.LIST)
    def list_projects(self, call: Call, args: projects.ProjectFilter) -> list[ListedProject]:
        return [
            reply_from(ListedProject, each, workspace=self.store[Workspace].get(each.workspace_id).name)
            for each in queries.projects(self.store, *scope_of(self.store, None, args.workspace, call.at_terminal))
        ]

    @handles(projects.BIND)
    async def bind(self, call: Call, args: Binding) -> ProjectView:
        (path,) = await find_repositories(call, [args.repo], False)

        def change() -> ProjectView:
            project = self.store[Project].find(args.id)
            paths = dict.fromkeys([*project.repositories, registry.record_repository(self.store, path).path])
            self.store.journal.append(ProjectBound(id=project.id, repository=str(path)))
            return reply_from(ProjectView, self.store[Project].update(project, repositories=list(paths)))

        return call.commit(change)

    @handles(projects.UNBIND)
    def unbind(self, call: Call, args: Binding) -> ProjectView:
        project, path = self.store[Project].find(args.id), call.path(args.repo)
        bound = [each for each in project.repositories if path.is_relative_to(each)]
        if not bound:
            hint = "See `vivactl project list`."
            raise VivaError("NOT_FOUND", f"{path} is not a repository of the project {project.name}", hint)
        return reply_from(ProjectView, registry.unbind(self.store, project, max(bound, key=len)))

    @handles(projects.MOVE)
    def move_project(self, call: Call, args: projects.Moving) -> ListedProject:
        project, workspace = self.store[Project].find(args.id), self.store[Workspace].find(args.workspace)
        if project.workspace_id != workspace.id:
            self.store[Project].update(project, workspace_id=workspace.id)
            move_tasks(self.store, project.id, workspace.id)
            self.store.journal.append(ProjectMoved.of(project))
        return reply_from(ListedProject, project, workspace=workspace.name)

    @handles(projects.REMOVE)
    def remove_project(self, call: Call, args: projects.OneProject) -> ProjectView:
        store = self.store
        project = store[Project].find(args.id)
        if table := queries.table_naming(store, project):
            hint = "To keep new tasks out of it, take its repositories out with `vivactl project unbind`."
            raise VivaError("CONFLICT", f"the project {project.name} has {table}, which would be left without it", hint)
        store[Project].delete(project.id)
        self.store.journal.append(ProjectRemoved.of(project))
        return reply_from(ProjectView, project)

    def _unused(self, kind: type[Workspace | Project], given: str) -> str:
        name, noun = " ".join(given.split()), kind.__name__.lower()
        if not name or not name.isprintable() or (kind is Workspace and name == registry.EVERY_WORKSPACE):
            raise VivaError("INVALID", f"{given!r} cannot be the name of a {noun}", "Choose another name.")
        if queries.named(self.store, kind, name):
            raise VivaError("CONFLICT", f"there is already a {noun} {name}", f"See `vivactl {noun} list`.")
        return name
