from typing import Annotated, Any

import typer

from vivactl.client import call, typed
from vivactl.derive import AsJson, takes
from vivactl.executions import print_allowed, print_execution
from vivactl.text import print_json
from vivad.protocol.execution import ALLOWED, SHOW


@takes(SHOW.arguments)
def command(
    given: dict[str, Any],
    allowed: Annotated[bool, typer.Option("--allowed", help="Also all that the run was allowed.")] = False,
    as_json: AsJson = False,
) -> int:
    """Show an execution, or a task's latest."""
    sent = call(SHOW.name, **given)
    more = {"allowed": call(ALLOWED.name, id=sent["id"])} if allowed else {}
    if as_json:
        print_json(sent | more)
        return 0
    print_execution(typed(SHOW, sent))
    if more:
        print_allowed(typed(ALLOWED, more["allowed"]))
    return 0
