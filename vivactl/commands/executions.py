from typing import Annotated, Any

import typer

from vivactl.client import call
from vivactl.declare import Limit, Project, Repository, TaskOption, Workspace, members, shown
from vivactl.executions import print_executions


@shown(print_executions)
def command(
    task: TaskOption = None,
    member: Annotated[str | None, typer.Option(help="Only this member's.", autocompletion=members)] = None,
    status: Annotated[str | None, typer.Option(help="Only those with this status.")] = None,
    repo: Repository = None,
    project: Project = None,
    workspace: Workspace = None,
    limit: Limit = None,
) -> Any:
    """List executions, newest first."""
    return call(
        "executions",
        task=task,
        member=member,
        status=status,
        repo=repo,
        project=project,
        workspace=workspace,
        limit=limit,
    )
