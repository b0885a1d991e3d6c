from typing import Any

from vivactl.client import call
from vivactl.declare import shown
from vivactl.overview import print_status


@shown(print_status)
def command() -> Any:
    """What runs, what waits and why, what needs you, and what fires next."""
    return call("status")
