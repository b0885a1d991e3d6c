from typing import Annotated, Any

import typer

from vivactl.client import call
from vivactl.declare import MaybeRunId, shown
from vivactl.text import say


@shown(lambda result: say(f"Dismissed: {len(result['dismissed'])}."))
def command(id: MaybeRunId = None, all: Annotated[bool, typer.Option("--all", help="Every notice.")] = False) -> Any:
    """Take something off the list of what needs you."""
    return call("dismiss", id=id, all=all)
