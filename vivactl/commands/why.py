from textwrap import indent
from typing import Annotated, Any

import typer

from vivactl.client import Record, call
from vivactl.declare import shown, tasks
from vivactl.text import say


def _print(answer: Record) -> None:
    say(answer["why"], "bold")
    for detail in answer["details"]:
        first, _, quoted = detail.partition("\n")
        say(f"  {first}\n{indent(quoted, '    ')}".rstrip())
    for step in answer["next"]:
        say(f"→ {step}", "cyan")


@shown(_print)
def command(id: Annotated[str, typer.Argument(help="A task, execution or schedule.", autocompletion=tasks)]) -> Any:
    """Say why it has not started, was skipped or ended as it did, and what to do next."""
    return call("why", id=id)
