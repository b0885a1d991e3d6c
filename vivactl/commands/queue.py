"""See what waits, or hold it back."""

from typing import Any

import typer

from vivactl.client import Record, call
from vivactl.declare import Limit, shown
from vivactl.text import say, table

app = typer.Typer()


def _print(queued: list[Record]) -> None:
    rows = ((each["task_id"], each["member"], each["mode"], each["title"], each["waiting"]) for each in queued)
    table(rows, ("task", "member", "mode", "title", "why it waits"), "The queue is empty.")


@app.command("list")
@shown(_print)
def list_(limit: Limit = None) -> Any:
    """What waits, in order, and why."""
    return call("queue.list", limit=limit)


@app.command()
@shown(lambda _: say("The queue is paused. What is running goes on."))
def pause() -> Any:
    """Start nothing new."""
    return call("queue.pause")


@app.command()
@shown(lambda _: say("The queue is moving."))
def resume() -> Any:
    """Let queued work start again, and lift every account's hold."""
    return call("queue.resume")
