from typing import Annotated

import msgspec
import typer

from vivactl.client import Refusal, ask
from vivactl.derive import AsJson, completer, takes
from vivactl.text import print_json, say
from vivactl.waiting import print_started
from vivad.protocol.command import MEMBERS
from vivad.protocol.github import ISSUE, FromIssue
from vivad.protocol.run import DISPATCH, TaskDispatch

_To = Annotated[str | None, typer.Option(help="Also dispatch it to this member.", autocompletion=completer(MEMBERS))]


@takes(FromIssue)
def command(args: FromIssue, to: _To = None, as_json: AsJson = False) -> None:
    """Make a task from a GitHub issue."""
    task = ask(ISSUE, args)
    try:
        started = ask(DISPATCH, TaskDispatch(task=task.id, to=to)) if to else None
    except Refusal as refusal:
        hint = f"{refusal.hint} Then `vivactl dispatch --task {task.id}`."
        raise Refusal(refusal.code, f"task {task.id} is kept, but {refusal.message}", hint) from None
    if as_json:
        print_json(msgspec.to_builtins(task) | msgspec.to_builtins(started or {}))
        return
    say(f"Task {task.id}: {task.title}")
    print_started(started) if started else say(f"Start it with `vivactl dispatch --task {task.id} --to MEMBER`.")
