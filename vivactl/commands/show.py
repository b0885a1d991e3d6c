from typing import Any

from vivactl.client import call
from vivactl.declare import RunId, shown
from vivactl.executions import print_execution


@shown(print_execution)
def command(id: RunId) -> Any:
    """Show an execution, or a task's latest."""
    return call("show", id=id)
