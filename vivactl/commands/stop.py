from typing import Annotated, Any

import typer

from vivactl.client import call
from vivactl.declare import MaybeRunId, SpentGrant, shown
from vivactl.executions import print_executions
from vivactl.text import say


def _print(result: Any) -> None:
    if isinstance(result, list):
        if result:
            print_executions(result)
        say(f"Stopped: {len(result) or 'none'}. The queue is now empty.")
    elif result["stopped"] or result["cancelled"]:
        say(f"Stopped: {', '.join(result['stopped']) or 'none'}. Taken off the queue: {len(result['cancelled'])}.")
    else:
        say("Nothing of it was running or queued.")


@shown(_print)
def command(
    id: MaybeRunId = None,
    all: Annotated[bool, typer.Option("--all", help="Stop every run, and empty the queue.")] = False,
    keep_children: Annotated[bool, typer.Option("--keep-children", help="Let the work it handed out go on.")] = False,
    grant: SpentGrant = None,
) -> Any:
    """Stop an execution, or everything that runs or waits for a task."""
    return call("stop", id=id, all=all, keep_children=keep_children, grant=grant)
