from typing import Annotated, Any

import typer

from vivactl.client import call
from vivactl.declare import RunId, SpentGrant, Wait, shown, text_of
from vivactl.executions import print_started, started, succeeded


@shown(print_started, succeeded)
def command(
    id: RunId,
    text: Annotated[str | None, typer.Argument(help="An answer, or what to do next.")] = None,
    grant: SpentGrant = None,
    wait: Wait = False,
) -> Any:
    """Go on with an execution's work in a new one, resuming its session."""
    return started(call("continue", id=id, text=text and text_of(text), grant=grant), wait)
