"""Where Viva tells you of failures, questions, holds and paused schedules."""

import typer

from vivactl.derive import prints
from vivactl.text import say, table
from vivad.protocol.notify import ADD, LIST, REMOVE, TEST, TargetView, Trial

app = typer.Typer()
prints(ADD, app)(lambda it: say(f"Added {it.name} ({it.service}). Try it with `vivactl notify test`."))
prints(REMOVE, app)(lambda it: say(f"Removed {it.name}."))


@prints(LIST, app)
def _targets(targets: list[TargetView]) -> None:
    rows = ((it.name, it.service, it.unsent, it.problem) for it in targets)
    table(rows, ("name", "service", "unsent", "problem"), "None. Try `vivactl notify add desktop`.")


@prints(TEST, app, ok=lambda trials: all(it.sent for it in trials))
def _trials(trials: list[Trial]) -> None:
    for it in trials:
        say(f"{it.name}: {it.problem or 'sent'}", "green" if it.sent else "red")
