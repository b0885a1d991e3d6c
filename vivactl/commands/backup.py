"""Copies of the database, and the way back from one."""

from typing import Annotated

import msgspec
import typer

from vivactl.derive import prints, shown
from vivactl.setup.offline import offline
from vivactl.text import say
from vivad.model.record import local_time
from vivad.protocol.setup import BACKUP, ListedBackup, RestoredBackup

app = typer.Typer()
prints(BACKUP, app)(lambda backup: say(f"Backed up to {backup.path}."))


def _print_list(backups: list[ListedBackup]) -> None:
    for backup in backups:
        say(f"{local_time(backup.at)}  {backup.bytes / 2**20:7.1f} MiB  {backup.name}")
    if not backups:
        say("There is no backup yet. Take one with `vivactl backup take`.")


def _print_restored(backup: RestoredBackup) -> None:
    say(f"Restored {backup.name}, of {local_time(backup.at)}. What it replaced is in {backup.replaced}.")
    say("Next: `vivactl daemon start`. The queue will be paused, since what it holds may have run since.")


@app.command("list")
@shown(_print_list)
def list_() -> list[ListedBackup]:
    """The backups, newest first."""
    return msgspec.convert(offline("backups"), list[ListedBackup])


@app.command()
@shown(_print_restored)
def restore(name: Annotated[str, typer.Argument(help="A name or a path. Default: the newest.")] = "") -> RestoredBackup:
    """Put a backup in the database's place, while the daemon is stopped. What it replaces is kept.

    If the newest only repeats a sound database, as after a stop, and the one before it is yours, the default is yours.
    The replaced files go to backups/replaced-….

    What happened after the backup is forgotten, revocations included. Later runs keep their logs and branches but have
    no record, and any that still go on are no longer supervised. To start afresh instead, move both vivad.db and
    backups/ away.
    """
    return msgspec.convert(offline("restore", name), RestoredBackup)
