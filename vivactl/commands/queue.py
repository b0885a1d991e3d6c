"""See what waits, or hold it back."""

import typer

from vivactl.derive import prints
from vivactl.text import say, table
from vivad.protocol.queue import LIST, PAUSE, RESUME, QueuedView

app = typer.Typer()


@prints(LIST, app)
def _queue(queued: list[QueuedView]) -> None:
    rows = ((each.task_id, each.member, each.mode, each.title, each.waiting) for each in queued)
    table(rows, ("task", "member", "mode", "title", "why it waits"), "The queue is empty.")


prints(PAUSE, app)(lambda _: say("The queue is paused. What is running goes on."))
prints(RESUME, app)(lambda _: say("The queue is moving."))
