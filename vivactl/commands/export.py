from typing import Annotated

import typer

from vivactl.client import ask
from vivactl.derive import shown
from vivactl.text import say
from vivad.protocol.archive import EXPORT, Export, Exported

_TELLING = {
    "members": "members",
    "tasks": "tasks",
    "executions": "runs",
    "knowledge": "entries",
    "sessions": "sessions",
}


def tally(records: dict[str, int]) -> str:
    return ", ".join(f"{name} {records.get(table, 0)}" for table, name in _TELLING.items())


def print_exported(export: Exported) -> None:
    say(f"Exported to {export.path}: {tally(export.records)}.")
    if export.masked:
        say("Records with a secret masked: " + ", ".join(f"{table} {n}" for table, n in export.masked.items()) + ".")
    print_masked(export.masked_fields)


def print_masked(fields: list[str]) -> None:
    for field in fields:
        if not field.startswith(("events ", "passages ")):  # history, which nobody has to give again
            say(f"Masked in {field}")


@shown(print_exported)
def command(folder: Annotated[str, typer.Argument(metavar="DIR", help="A new or empty folder.")]) -> Exported:
    """Write the whole home as JSON Lines and Markdown, without secrets.

    It is one snapshot, taken while the daemon runs. If it was cut short, export to the same folder again. The folder
    gets mode 0700. It holds members' private memory, so keep it in exports/ in Viva's home, or off the machine.

    Your catalogs and attachments travel. Left behind are the files of worktrees and scratch folders, raw logs, the
    CLIs' own state, logins, notification targets, the workbench's terminals and the values of --pass-env. Branches stay
    in their repositories, so commit what matters first.

    It masks, and lists, the keys of engines, workers and saved logins, secret values of --pass-env, the daemon's
    variables that are named like a secret, and text shaped like a key or token, in imported sessions too. A cache key
    stays, as does a password of up to 20 characters in the URL of a database on localhost.
    """
    return ask(EXPORT, Export(path=folder))
