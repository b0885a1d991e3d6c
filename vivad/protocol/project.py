"""Projects."""

from typing import Annotated

from msgspec import Struct

from vivad.model.options import Arguments, about
from vivad.protocol.command import Command, cli
from vivad.protocol.repo import RepositoryPath
from vivad.protocol.workspace import NewName


class NewProject(Arguments):
    name: NewName
    repo: Annotated[list[str], about("A repository to bind; may be repeated.")] = []
    workspace: Annotated[str | None, about("Default: the one in use.")] = None


class ProjectFilter(Arguments):
    workspace: Annotated[str | None, about("Only this workspace's.")] = None


class OneProject(Arguments):
    id: Annotated[str, cli(positional=True, metavar="NAME", complete="project.list:name")]


class Binding(OneProject):
    repo: RepositoryPath = "."


class Moving(OneProject):
    workspace: Annotated[str, cli(positional=True, metavar="WORKSPACE", complete="workspace.list:name")]


class ProjectView(Struct):
    id: str
    name: str
    workspace_id: str
    repositories: list[str]


class ListedProject(ProjectView):
    workspace: str


ADD = Command(
    "project.add",
    NewProject,
    ProjectView,
    "Name a body of work, and bind repositories to it.",
    changes=True,
    tool=False,
    details="""
    A repository needs none made: its first task gives it a project of its name, in the workspace whose folder holds it,
    or else in `default`. If a repository is in several projects, --project must name one. Repeat `run --repo` for a
    task with a worktree in each of several repositories.
    """,
)
LIST = Command("project.list", ProjectFilter, list[ListedProject], "List projects, with their repositories.")
BIND = Command(
    "project.bind",
    Binding,
    ProjectView,
    "Add a repository to a project. It may be in others too.",
    changes=True,
    tool=False,
)
UNBIND = Command(
    "project.unbind",
    Binding,
    ProjectView,
    "Take a repository out of a project. Its tasks stay in it.",
    changes=True,
    tool=False,
)
MOVE = Command(
    "project.move",
    Moving,
    ListedProject,
    "Move a project and its tasks to another workspace. Past runs keep the one that they ran in.",
    changes=True,
    tool=False,
)
REMOVE = Command(
    "project.remove",
    OneProject,
    ProjectView,
    "Forget a project with no task, knowledge or schedule.",
    changes=True,
    tool=False,
)
