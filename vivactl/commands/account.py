"""See which logins are on hold, or resume one."""

import typer

from vivactl.derive import prints
from vivactl.text import say, table, when
from vivad.protocol.account import LIST, RESUME, AccountView, Resumed

app = typer.Typer()


@prints(LIST, app)
def _print(accounts: list[AccountView]) -> None:
    rows = ((a.id, a.engines, a.reason or "ready", when(a.until), a.detail) for a in accounts)
    table(rows, ("account", "engines", "state", "until", "why"))


@prints(RESUME, app)
def _resumed(it: Resumed) -> None:
    say(f"Account {it.id} is resumed." if it.resumed else f"Account {it.id} was not on hold.")
