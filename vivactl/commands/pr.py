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
    """Take up an open pull request, to review it or to work on its branch.

    The worktree starts at its head, and takes in what its author pushes before each later run. No local branch of yours
    moves. Its title and discussion go into the brief alone, marked as untrusted. Its commits are searched for flags
    with the member's. A fork's code gets no --setup-env, but does get the files that .worktreeinclude names.

    `deliver` only adds commits to it, and its account below the description. A fork's author must allow edits by
    maintainers. A closed pull request is refused. For --fix or --check, leave --to out and use `dispatch`.
    """
    hand_over(ask(PR, args), to, as_json, None if args.text else "read_only")
