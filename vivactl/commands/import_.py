import os
import time
from typing import Annotated

import typer

from vivactl.client import Refusal, ask
from vivactl.commands.export import print_masked, tally
from vivactl.derive import shown
from vivactl.setup.lifecycle import ask_daemon, start_daemon
from vivactl.setup.service import PATIENCE
from vivactl.text import say
from vivad.protocol.archive import IMPORT, Import, Imported


def _print(imported: Imported) -> None:
    say(f"Imported {tally(imported.records)}.")
    print_masked(imported.masked_fields)
    for secret in imported.lacking:
        say(f"An export holds no secrets. Give this home {secret}.", "yellow")
    say("Nothing starts, and no schedule fires, until `vivactl queue resume`.")


@shown(_print)
def command(
    folder: Annotated[str, typer.Argument(metavar="DIR", help="An export of a home or of a member.")],
) -> Imported:
    """Read an export into an empty home. The daemon is started if need be."""
    if not os.environ.get("VIVA_SOCKET"):
        start_daemon()
    imported = ask(IMPORT, Import(path=folder))
    before, deadline = imported.started_at, time.monotonic() + PATIENCE
    while not (daemon := ask_daemon()) or daemon.started_at == before:
        if time.monotonic() > deadline:
            raise Refusal(
                "UNAVAILABLE", "it is imported, but the daemon did not come back", "See `vivactl daemon logs`."
            )
        time.sleep(0.05)
    return imported
