from typing import Annotated

import typer

from vivactl.client import ask
from vivactl.derive import AsJson, completer, takes
from vivactl.taking_up import hand_over
from vivad.protocol.command import MEMBERS
from vivad.protocol.pr import PR, FromPull

_To = Annotated[str | None, typer.Option(help="Also dispatch it to this member.", autocompletion=completer(MEMBERS))]


@takes(FromPull)
def command(args: FromPull, to: _To = None, as_json: AsJson = False) -> None:
    """Take up an open pull request, to review it or to work on its branch."""
    hand_over(ask(PR, args), to, as_json, None if args.text else "read_only")
