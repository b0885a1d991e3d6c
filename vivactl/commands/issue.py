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
    """Make a task from a GitHub issue.

    Its text is yours, and then the issue and its comments, marked as untrusted. An issue has one open task at a time.
    Its author can edit it after you have read it. That task and its subtasks never run on the shell worker. For a run's
    other options, leave --to out and use `dispatch`.

    The daemon's `gh` sends GH_ENTERPRISE_TOKEN only to the host that GH_HOST names, and GH_TOKEN only to github.com or
    a GH_HOST under ghe.com. After a rate limit, Viva asks that host nothing until the reset.
    """
    hand_over(ask(ISSUE, args), to, as_json)
