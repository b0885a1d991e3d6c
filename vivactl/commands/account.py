"""See which logins are on hold, or resume one."""

from typing import Annotated, Any

import typer

from vivactl.client import Record, call
from vivactl.declare import completer, shown
from vivactl.text import say, table, when

app = typer.Typer()


def _print(accounts: list[Record]) -> None:
    rows = ((a["id"], a["engines"], a["reason"] or "ready", when(a["until"]), a["detail"]) for a in accounts)
    table(rows, ("account", "engines", "state", "until", "why"))


@app.command("list")
@shown(_print)
def list_() -> Any:
    """Each account, its engines, and what holds its work back."""
    return call("account.list")


@app.command()
@shown(lambda a: say(f"Account {a['id']} is resumed." if a["resumed"] else f"Account {a['id']} was not on hold."))
def resume(
    id: Annotated[
        str,
        typer.Argument(
            metavar="ACCOUNT", help="An account, or an engine.", autocompletion=completer("account.list", "id")
        ),
    ],
) -> Any:
    """Lift a hold, so that the account's work starts."""
    return call("account.resume", id=id)
