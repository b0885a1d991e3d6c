"""Read the task's own repositories on GitHub."""

import typer

from vivactl.derive import prints
from vivactl.text import say
from vivad.protocol.github_reading import READ_CI, READ_ISSUE, READ_PULL, Quoted

app = typer.Typer()


@prints(READ_CI, app)
@prints(READ_PULL, app)
@prints(READ_ISSUE, app)
def _print(quoted: Quoted) -> None:
    say(f"{quoted.repo}#{quoted.number}\n{quoted.text}")
