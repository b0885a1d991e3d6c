"""The team."""

from typing import Annotated, Any

import typer

from vivactl.client import ask
from vivactl.commands.export import print_exported
from vivactl.derive import completer, prints, shown
from vivactl.text import details, say, table, when
from vivad.protocol.archive import EXPORT, Export, Exported
from vivad.protocol.command import MEMBERS
from vivad.protocol.member import ADD, HISTORY, LIST, RENAME, RETIRE, SET, SHOW, MemberView

app = typer.Typer()


@prints(SHOW, app)
@prints(RETIRE, app)
@prints(RENAME, app)
@prints(SET, app)
@prints(ADD, app)
def _member(it: MemberView) -> None:
    details({"Id": it.id, "Name": it.name, "Role": it.role, "Engine": it.engine, "Tools": it.tools, "Notes": it.notes})
    if it.retired_at:
        say(f"It has retired ({when(it.retired_at)}).")


@prints(LIST, app)
def _team(team: list[MemberView]) -> None:
    rows = ((it.id, it.name, "retired" if it.retired_at else it.role, it.engine, it.tools, it.notes) for it in team)
    table(rows, ("id", "name", "role", "engine", "tools", "notes"), "No members yet. Try `vivactl init`.")


@prints(HISTORY, app)
def _history(told: list[dict[str, Any]]) -> None:
    table(((when(it["at"]), it["type"], it["id"], it["text"]) for it in told), ("when", "what", "id", ""))


@app.command()
@shown(print_exported)
def export(
    name: Annotated[str, typer.Argument(autocompletion=completer(MEMBERS))],
    folder: Annotated[
        str | None, typer.Argument(metavar="[DIR]", help="A new folder. Default: one in Viva's home.")
    ] = None,
) -> Exported:
    """Write a member, with what it knows, carries and has done, as JSON Lines and Markdown.

    That is its principles, skills, sessions and finished work; its own knowledge, the team's, and that of the projects
    that it has worked in; and the workspaces, projects, repositories and catalog entries that those name. The queue,
    schedules, grants and settings stay behind. Otherwise it is like `export`.
    """
    return ask(EXPORT, Export(member=name, path=folder))
