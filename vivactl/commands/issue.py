from typing import Annotated

import typer

from vivactl.client import ask
from vivactl.derive import AsJson, completer, takes
from vivactl.taking_up import hand_over
from vivad.protocol.command import MEMBERS
from vivad.protocol.github import ISSUE, FromIssue

_To = Annotated[str | None, typer.Option(help="Also dispatch it to this member.", autocompletion=completer(MEMBERS))]


@takes(FromIssue)
def command(args: FromIssue, to: _To = None, as_json: AsJson = False) -> None:
    """Make a task from a GitHub issue."""
    hand_over(ask(ISSUE, args), to, as_json)
