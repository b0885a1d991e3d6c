from typing import Annotated, Any

import typer

from vivactl.client import Record, call
from vivactl.declare import shown
from vivactl.text import say

_TELLING = {
    "members": "members",
    "tasks": "tasks",
    "executions": "runs",
    "knowledge": "entries",
    "sessions": "sessions",
}


def tally(records: dict[str, int]) -> str:
    return ", ".join(f"{name} {records.get(table, 0)}" for table, name in _TELLING.items())


def print_exported(export: Record) -> None:
    say(f"Exported to {export['path']}: {tally(export['records'])}.")
    if export["masked"]:
        say("Records with a secret masked: " + ", ".join(f"{table} {n}" for table, n in export["masked"].items()) + ".")


@shown(print_exported)
def command(folder: Annotated[str, typer.Argument(metavar="DIR", help="A new or empty folder.")]) -> Any:
    """Write the whole home as JSON Lines and Markdown, without secrets."""
    return call("export", path=folder)
