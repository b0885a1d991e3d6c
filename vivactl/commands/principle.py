"""A member's working rules, which are in every one of its briefs."""

from typing import Annotated, Any

import typer

from vivactl.client import call
from vivactl.commands.knowledge import retract
from vivactl.declare import shown, text_of
from vivactl.entries import MemberOption, print_stored
from vivactl.text import table

app = typer.Typer()
app.command(help="Withdraw a principle, and list the runs that it reached.")(retract)


@app.command()
@shown(print_stored)
def add(
    text: str,
    member: MemberOption = None,
    provenance: Annotated[str | None, typer.Option(help="What led to it. A run must say.")] = None,
) -> Any:
    """Give a member a principle. Inside a run, propose it to the owner."""
    return call("principle.add", text=text_of(text), member=member, provenance=provenance)


@app.command("list")
@shown(
    lambda rules: table(
        ((r["id"], r["owner_name"], r["body"]) for r in rules), ("id", "member", "rule"), "No principles."
    )
)
def list_(member: MemberOption = None) -> Any:
    """List the principles in force."""
    return call("principle.list", member=member)
