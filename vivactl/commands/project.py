"""Projects: named bodies of work, each with its repositories."""

import typer

from vivactl.derive import prints
from vivactl.text import say, table
from vivad.protocol.project import ADD, BIND, LIST, MOVE, REMOVE, UNBIND, ListedProject, ProjectView

app = typer.Typer()


@prints(LIST, app)
def _print(projects: list[ListedProject]) -> None:
    rows = ((each.id, each.name, each.workspace, each.repositories) for each in projects)
    table(rows, ("id", "name", "workspace", "repositories"), "No projects. A repository gets one with its first task.")


@prints(UNBIND, app)
@prints(BIND, app)
@prints(ADD, app)
def _print_one(project: ProjectView) -> None:
    say(f"The project {project.name} ({project.id}) has {', '.join(project.repositories) or 'no repository'}.")


prints(MOVE, app)(lambda project: say(f"The project {project.name} is in the workspace {project.workspace}."))
prints(REMOVE, app)(lambda project: say(f"Forgot the project {project.name}."))
