from typing import Any

from vivactl.client import call
from vivactl.declare import shown, text_of
from vivactl.text import say


@shown(lambda _: say("The owner will see the question. No answer comes during this run: do what you can, then end."))
def command(text: str) -> Any:
    """Inside a run: record a question for the owner."""
    return call("ask", text=text_of(text))
