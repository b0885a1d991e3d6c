"""The team."""

from typing import Annotated, Any

import typer

from vivactl.client import Record, call
from vivactl.commands.export import print_exported
from vivactl.declare import Limit, MemberName, shown, split
from vivactl.text import details, table, when

app = typer.Typer()
Tools = Annotated[str | None, typer.Option(metavar="A,B", help="The workers it may run on; empty for its engine's.")]
_FIELDS = ("id", "name", "role", "engine", "tools", "notes")


def _print(member: Record) -> None:
    details({name.capitalize(): member[name] for name in _FIELDS})


@app.command()
@shown(_print)
def add(
    name: str,
    role: Annotated[str, typer.Option(help="See `vivactl catalog roles`.")],
    engine: Annotated[str, typer.Option(help="See `vivactl catalog engines`.")],
    tools: Tools = None,
    notes: str | None = None,
) -> Any:
    """Add a member."""
    return call("member.add", name=name, role=role, engine=engine, tools=split(tools or ""), notes=notes)


@app.command("set")
@shown(_print)
def set_(
    name: MemberName, role: str | None = None, engine: str | None = None, tools: Tools = None, notes: str | None = None
) -> Any:
    """Change a member. It keeps its identity, history and knowledge."""
    listed = None if tools is None else split(tools)
    return call("member.set", name=name, role=role, engine=engine, tools=listed, notes=notes)


@app.command("list")
@shown(
    lambda team: table(([m[name] for name in _FIELDS] for m in team), _FIELDS, "No members yet. Try `vivactl init`.")
)
def list_() -> Any:
    """List the members."""
    return call("member.list")


@app.command()
@shown(_print)
def show(name: MemberName) -> Any:
    """Show a member."""
    return call("member.show", name=name)


@app.command()
@shown(lambda told: table(((when(m["at"]), m["type"], m["id"], m["text"]) for m in told), ("when", "what", "id", "")))
def history(name: MemberName, limit: Limit = None) -> Any:
    """Tell a member's episodes, and the changes to what it is, knows and carries."""
    return call("member.history", name=name, limit=limit)


@app.command()
@shown(print_exported)
def export(
    name: MemberName,
    folder: Annotated[
        str | None, typer.Argument(metavar="[DIR]", help="A new folder. Default: one in Viva's home.")
    ] = None,
) -> Any:
    """Write a member, with what it knows, carries and has done, as JSON Lines and Markdown."""
    return call("export", member=name, path=folder)
