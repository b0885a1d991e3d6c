from typing import Annotated, Any

import typer

from vivactl.client import Record, call
from vivactl.declare import Wait, shown, tasks, usage, with_options
from vivactl.executions import print_started, started, succeeded
from vivad.model.options import DispatchArguments


@shown(print_started, succeeded)
@with_options(DispatchArguments)
def command(
    options: Record,
    task: Annotated[str, typer.Option(help="The task to work on.", autocompletion=tasks)],
    wait: Wait = False,
) -> Any:
    """Hand an existing task to a member."""
    if "to" not in options:
        raise usage("name the member with --to")
    return started(call("dispatch", task=task, **options), wait)
