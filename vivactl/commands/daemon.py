"""Start and stop the daemon. Running agents go on meanwhile."""

from typing import Annotated

import typer

from vivactl.client import Record
from vivactl.derive import shown
from vivactl.setup.lifecycle import installed_service, log_entries, start_daemon, stop_daemon
from vivactl.setup.offline import offline
from vivactl.text import say
from vivad.protocol.status import DaemonInfo

app = typer.Typer()


def _print_running(daemon: DaemonInfo) -> None:
    say(f"The daemon is running: version {daemon.version}, pid {daemon.pid}.")


def _print_stopped(result: Record) -> None:
    say("The daemon has stopped." if result["stopped"] else "The daemon was not running.")


def _print_log(entries: list[Record]) -> None:
    for entry in entries:
        head = [entry.pop(name, "") for name in ("timestamp", "level", "event")]
        say(" ".join([*head, *(f"{key}={value}" for key, value in entry.items())]))


@app.command()
@shown(_print_running)
def start() -> DaemonInfo:
    """Start the daemon, and return once it answers.

    It waits up to a minute, and gives the pid of one that is stuck. `vivad` runs the daemon in the foreground.
    """
    return start_daemon()


@app.command()
@shown(_print_stopped)
def stop() -> dict[str, bool]:
    """Stop the daemon.

    Running agents go on, and the next daemon records their results. It waits up to a minute, as `start` does.
    """
    return {"stopped": stop_daemon()}


@app.command()
@shown(_print_running)
def restart() -> DaemonInfo:
    """Stop the daemon and start it again.

    Without autostart, the daemon takes this shell's environment. With it, the engines' keys that this shell exports are
    saved.
    """
    stop_daemon()
    if installed_service():  # so that exporting an engine's key and restarting works as it does without autostart
        offline("save-keys")
    return start_daemon()


@app.command()
@shown(_print_log)
def logs(lines: Annotated[int, typer.Option(min=1, help="How many.")] = 50) -> list[Record]:
    """The end of the daemon's own log.

    That is logs/vivad.log in Viva's home, which rotates at 5 MiB.
    """
    return log_entries(lines)
