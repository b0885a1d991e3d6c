"""Where Viva tells you of failures, questions, holds and paused schedules."""

from typing import Annotated, Any

import typer

from vivactl.client import Record, call
from vivactl.declare import completer, shown, text_of
from vivactl.text import say, table

app = typer.Typer()
_NAME = typer.Argument(autocompletion=completer("notify.list", "name"))


def _print_targets(targets: list[Record]) -> None:
    columns = ("name", "service", "unsent", "problem")
    table(
        ([target[name] for name in columns] for target in targets), columns, "None. Try `vivactl notify add desktop`."
    )


def _print_trials(trials: list[Record]) -> None:
    for trial in trials:
        say(f"{trial['name']}: {trial['problem'] or 'sent'}", "green" if trial["sent"] else "red")


@app.command()
@shown(lambda target: say(f"Added {target['name']} ({target['service']}). Try it with `vivactl notify test`."))
def add(
    url: Annotated[str, typer.Argument(help="An Apprise URL, or `desktop`. `-` reads it from stdin.")],
    name: Annotated[str | None, typer.Option(help="Default: the URL's scheme.")] = None,
) -> Any:
    """Add a target."""
    return call("notify.add", url=text_of(url), name=name)


@app.command("list")
@shown(_print_targets)
def list_() -> Any:
    """List the targets. Their URLs are never shown."""
    return call("notify.list")


@app.command()
@shown(lambda target: say(f"Removed {target['name']}."))
def remove(name: Annotated[str, _NAME]) -> Any:
    """Remove a target, and what was still to be sent to it."""
    return call("notify.remove", name=name)


@app.command()
@shown(_print_trials, ok=lambda trials: all(trial["sent"] for trial in trials))
def test(name: Annotated[str | None, _NAME] = None) -> Any:
    """Send a test message to every target, or to one."""
    return call("notify.test", name=name)
