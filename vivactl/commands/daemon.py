"""Start and stop the daemon. Running agents go on meanwhile."""

import json
from collections import deque
from pathlib import Path
from typing import Annotated, Any

import typer

from vivactl.declare import shown
from vivactl.lifecycle import start_daemon, stop_daemon
from vivactl.text import say
from vivad.address import home_folder
from vivad.home import Home

app = typer.Typer()


def _print_running(daemon: dict[str, Any]) -> None:
    say(f"The daemon is running: version {daemon['version']}, pid {daemon['pid']}.")


def _print_log(entries: list[dict[str, Any]]) -> None:
    for entry in entries:
        head = [entry.pop(name, "") for name in ("timestamp", "level", "event")]
        say(" ".join([*head, *(f"{key}={value}" for key, value in entry.items())]))


@app.command()
@shown(_print_running)
def start() -> Any:
    """Start the daemon, and return once it answers."""
    return start_daemon()


@app.command()
@shown(lambda result: say("The daemon has stopped." if result["stopped"] else "The daemon was not running."))
def stop() -> Any:
    """Stop the daemon."""
    return {"stopped": stop_daemon()}


@app.command()
@shown(_print_running)
def restart() -> Any:
    """Stop the daemon and start it again."""
    stop_daemon()
    return start_daemon()


@app.command()
@shown(_print_log)
def logs(lines: Annotated[int, typer.Option(min=1, help="How many.")] = 50) -> Any:
    """The end of the daemon's own log."""
    log = Home(Path(home_folder())).log
    whole = log.read_text("utf-8", "replace").split("\n")[:-1] if log.exists() else []
    return [json.loads(line) for line in deque(whole, lines) if line.endswith("}")]
