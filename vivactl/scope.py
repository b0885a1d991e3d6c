"""Why a list may be empty."""

import os
from contextlib import suppress

from vivactl.client import Refusal, call


def none_of(things: str) -> str:
    if "VIVA_SOCKET" not in os.environ:  # A run's lists keep to its task, and asking would go on its record.
        with suppress(Refusal):
            for name in (each["name"] for each in call("workspace.list") if each["current"]):
                return f"No {things}. Lists keep to the workspace {name}, unless you give --workspace all."
    return f"No {things}."
