"""A member's working rules, which are in every one of its briefs."""

import typer

from vivactl.derive import prints
from vivactl.entries import print_stored
from vivactl.text import table
from vivad.protocol.knowledge import RETRACT, ListedEntry
from vivad.protocol.principle import ADD, LIST

app = typer.Typer()
prints(ADD, app)(print_stored)
prints(RETRACT, app)(print_stored)


@prints(LIST, app)
def _rules(rules: list[ListedEntry]) -> None:
    table(((it.id, it.owner_name, it.body) for it in rules), ("id", "member", "rule"), "No principles.")
