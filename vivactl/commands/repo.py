"""Repositories, and how their worktrees are made ready."""

from typing import Annotated, Any

import typer

from vivactl.client import Record, call
from vivactl.commands.project import RepositoryPath
from vivactl.declare import Project, Workspace, shown, variables, with_options
from vivactl.text import details, say, table
from vivad.model.places import RepositorySettings

app = typer.Typer()
_VERDICTS = {True: ("ok", "green"), False: ("FAILED", "red"), None: ("-", "dim")}


def _path(repository: Record) -> str:
    return f"{repository['path']}{' (moved or deleted)' if repository['missing'] else ''}"


def _print(repository: Record) -> None:
    say(f"{repository['id']}  {_path(repository)}", "bold")
    names = ("projects", *RepositorySettings.__struct_fields__)
    details({name.replace("_", "-"): repository.get(name) for name in names})


def _print_list(repositories: list[Record]) -> None:
    rows = ((each["id"], _path(each), each["projects"], each["setup"], each["check"]) for each in repositories)
    table(rows, ("id", "path", "projects", "setup", "check"), "No repositories. One is registered with its first task.")


def _print_trial(trial: Record) -> None:
    for step in trial["steps"]:
        word, style = _VERDICTS[step["passed"]]
        first, *rest = step["detail"].splitlines()
        say(f"{word:7}{step['name']:10}{first}", style)
        if step["passed"] is False and step["output_path"]:
            rest.append(f"The whole output is in {step['output_path']}")
        for line in rest:
            say(f"{'':17}{line}")


@app.command()
@shown(_print)
def add(path: RepositoryPath = ".") -> Any:
    """Register a repository, as its first task would."""
    return call("repo.add", path=path)


@app.command("list")
@shown(_print_list)
def list_(project: Project = None, workspace: Workspace = None) -> Any:
    """List repositories."""
    return call("repo.list", project=project, workspace=workspace)


@app.command()
@shown(_print)
def show(path: RepositoryPath = ".") -> Any:
    """Show a repository's settings."""
    return call("repo.show", path=path)


@app.command("set")
@shown(_print)
@with_options(RepositorySettings)
def set_(options: Record, path: RepositoryPath = ".") -> Any:
    """Change a repository's settings. A path or a variable is added to those that it has."""
    names = [*options.get("pass_env", []), *options.get("setup_env", [])]
    return call("repo.set", path=path, **options | {"env": variables(names)})


@app.command()
@shown(_print_trial, lambda trial: trial["passed"])
def check(
    path: RepositoryPath = ".", base: Annotated[str | None, typer.Option(help="The branch or commit to try.")] = None
) -> Any:
    """Try a worktree, its setup, a commit and the check, confined as a run is and without a model."""
    return call("repo.check", path=path, base=base)


@app.command()
@shown(lambda repository: say(f"Forgot {repository['path']} and its settings."))
def remove(path: RepositoryPath = ".") -> Any:
    """Forget a repository and its settings. Its files, tasks and worktrees stay."""
    return call("repo.remove", path=path)
