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
    """Read an export into an empty home. The daemon is started if need be.

    Do not run `init` there first: the home must hold no members, tasks, projects or knowledge. An export of any earlier
    release imports. A damaged one is refused whole with its file and line, and the home stays empty, as it does if the
    daemon is killed meanwhile. Ids and event numbers stay the same, paths within the old home move to the new one, and
    a catalog entry that the new home already has is kept. It lists what the new home lacks.

    Nothing starts, and no schedule fires, until `vivactl queue resume`. Then each schedule deals with what it missed. A
    run that was under way is `exited`, and its process is never touched. Go on in only one of the homes: what is queued
    or scheduled would run in both, and on one machine they share a task's branch.

    A run's transcript is now under `session show`, and `continue` starts a new session from the brief. A command with
    `[redacted]` in it fails and says why, until you give it again. A key in an engine's `env` becomes a `secrets` entry
    that names a variable, and the engine refuses to run until the daemon has it.
    """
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
