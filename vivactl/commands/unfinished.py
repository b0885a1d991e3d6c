from typing import Any

from vivactl.client import call
from vivactl.declare import shown, text_of
from vivactl.text import say


@shown(lambda _: say("Recorded."))
def command(text: str) -> Any:
    """Inside a run: record something that is left undone."""
    return call("unfinished", text=text_of(text))
