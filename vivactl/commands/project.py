"""Projects: named bodies of work, each with its repositories."""

from typing import Annotated, Any

import typer

from vivactl.client import Record, call
from vivactl.declare import Workspace, completer, shown
from vivactl.text import say, table

app = typer.Typer()
Name = Annotated[str, typer.Argument(metavar="NAME", autocompletion=completer("project.list", "name"))]
RepositoryPath = Annotated[str, typer.Argument(metavar="PATH", help="Default: the repository around this folder.")]


def _print(projects: list[Record]) -> None:
    rows = ((each["id"], each["name"], each["workspace"], each["repositories"]) for each in projects)
    table(rows, ("id", "name", "workspace", "repositories"), "No projects. A repository gets one with its first task.")


def _print_one(project: Record) -> None:
    say(f"The project {project['name']} ({project['id']}) has {', '.join(project['repositories']) or 'no repository'}.")


@app.command()
@shown(_print_one)
def add(
    name: str,
    repo: Annotated[list[str] | None, typer.Option(help="A repository to bind; may be repeated.")] = None,
    workspace: Annotated[str | None, typer.Option(help="Default: the one in use.")] = None,
) -> Any:
    """Create a project."""
    return call("project.add", name=name, repo=repo, workspace=workspace)


@app.command("list")
@shown(_print)
def list_(workspace: Workspace = None) -> Any:
    """List projects."""
    return call("project.list", workspace=workspace)


@app.command()
@shown(_print_one)
def bind(name: Name, path: RepositoryPath = ".") -> Any:
    """Add a repository to a project."""
    return call("project.bind", id=name, repo=path)


@app.command()
@shown(_print_one)
def unbind(name: Name, path: RepositoryPath = ".") -> Any:
    """Take a repository out of a project."""
    return call("project.unbind", id=name, repo=path)


@app.command()
@shown(lambda project: say(f"Forgot the project {project['name']}."))
def remove(name: Name) -> Any:
    """Forget a project that has never had a task."""
    return call("project.remove", id=name)
