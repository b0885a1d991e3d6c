"""Repositories, and how their worktrees are made ready."""

import typer

from vivactl.derive import prints
from vivactl.text import details, say, table
from vivad.model.language import marked, padded, retold, tr, trc
from vivad.protocol.repo import ADD, CHECK, LIST, MOVE, REMOVE, SET, SHOW, CheckedRepo, RepoView

app = typer.Typer()
_VERDICTS = {True: (marked("ok"), "green"), False: (marked("FAILED"), "red"), None: ("-", "dim")}
_STEPS = {
    "worktree": marked("worktree"),
    "setup": marked("setup"),
    "commit": marked("commit"),
    "check": marked("check"),
}


def _path(repository: RepoView) -> str:
    return f"{repository.path}{tr(' (moved or deleted)') if repository.missing else ''}"


@prints(MOVE, app)
@prints(SET, app)
@prints(SHOW, app)
@prints(ADD, app)
def _print(repository: RepoView) -> None:
    say(f"{repository.id}  {_path(repository)}", "bold")
    names = (name for name in RepoView.__struct_fields__ if name not in ("id", "path", "missing"))
    details({trc("repository", name.replace("_", "-")): getattr(repository, name) for name in names})


@prints(LIST, app)
def _print_list(repositories: list[RepoView]) -> None:
    rows = ((each.id, _path(each), each.projects, each.setup, each.check) for each in repositories)
    table(
        rows,
        ("id", tr("path"), tr("projects"), tr("setup"), tr("check")),
        tr("No repositories. One is registered with its first task."),
    )


@prints(CHECK, app, lambda checked: checked.passed)
def _print_check(checked: CheckedRepo) -> None:
    for step in checked.steps:
        word, style = _VERDICTS[step.passed]
        first, *rest = step.detail.splitlines()
        said = first if step.output_path else retold(first)  # or else it is the owner's command
        say(padded(tr(word), 7) + padded(tr(_STEPS[step.name]), 10) + said, style)
        if step.passed is False and step.output_path:
            rest.append(tr("The whole output is in {path}", path=step.output_path))
        for line in rest:
            say(f"{'':17}{line}")


prints(REMOVE, app)(lambda repository: say(tr("Forgot {path} and its settings.", path=repository.path)))
