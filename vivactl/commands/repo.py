"""Repositories, and how their worktrees are made ready."""

import typer

from vivactl.derive import prints
from vivactl.text import details, say, table
from vivad.protocol.repo import ADD, CHECK, LIST, MOVE, REMOVE, SET, SHOW, CheckedRepo, RepoView

app = typer.Typer()
_VERDICTS = {True: ("ok", "green"), False: ("FAILED", "red"), None: ("-", "dim")}


def _path(repository: RepoView) -> str:
    return f"{repository.path}{' (moved or deleted)' if repository.missing else ''}"


@prints(MOVE, app)
@prints(SET, app)
@prints(SHOW, app)
@prints(ADD, app)
def _print(repository: RepoView) -> None:
    say(f"{repository.id}  {_path(repository)}", "bold")
    names = (name for name in RepoView.__struct_fields__ if name not in ("id", "path", "missing"))
    details({name.replace("_", "-"): getattr(repository, name) for name in names})


@prints(LIST, app)
def _print_list(repositories: list[RepoView]) -> None:
    rows = ((each.id, _path(each), each.projects, each.setup, each.check) for each in repositories)
    table(rows, ("id", "path", "projects", "setup", "check"), "No repositories. One is registered with its first task.")


@prints(CHECK, app, lambda checked: checked.passed)
def _print_check(checked: CheckedRepo) -> None:
    for step in checked.steps:
        word, style = _VERDICTS[step.passed]
        first, *rest = step.detail.splitlines()
        say(f"{word:7}{step.name:10}{first}", style)
        if step.passed is False and step.output_path:
            rest.append(f"The whole output is in {step.output_path}")
        for line in rest:
            say(f"{'':17}{line}")


prints(REMOVE, app)(lambda repository: say(f"Forgot {repository.path} and its settings."))
