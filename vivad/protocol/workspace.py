"""Workspaces."""

from typing import Annotated

from msgspec import Meta, Struct

from vivad.model.options import Arguments, about
from vivad.protocol.command import Command, cli

NewName = Annotated[str, Meta(min_length=1, max_length=100), cli(positional=True)]


class NewWorkspace(Arguments):
    name: NewName
    path: Annotated[str | None, about("Repositories in this folder join it on first use.")] = None


class OneWorkspace(Arguments):
    id: Annotated[str, cli(positional=True, metavar="NAME", complete="workspace.list:name")]


class WorkspaceView(Struct):
    id: str
    name: str
    path: str | None
    is_git: bool
    current: bool
    last_opened_at: str | None


class ListedWorkspace(WorkspaceView):
    projects: list[str]


class EveryWorkspace(Struct):
    id: None = None


ADD = Command(
    "workspace.add",
    NewWorkspace,
    WorkspaceView,
    "Register a workspace, which holds projects.",
    changes=True,
    tool=False,
)
LIST = Command("workspace.list", Arguments, list[ListedWorkspace], "List workspaces, with their projects' names.")
USE = Command[OneWorkspace, WorkspaceView | EveryWorkspace](
    "workspace.use",
    OneWorkspace,
    WorkspaceView | EveryWorkspace,
    "Make lists show one workspace, or with `all` every one. No task or run changes.",
    changes=True,
    tool=False,
    details="""
    `status`, `queue list`, the report, the web view and chat always cover every workspace.
    """,
)
REMOVE = Command(
    "workspace.remove",
    OneWorkspace,
    WorkspaceView,
    "Forget an empty workspace. Its folder stays.",
    changes=True,
    tool=False,
)
