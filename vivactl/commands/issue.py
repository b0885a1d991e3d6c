from typing import Annotated, Any

import typer

from vivactl.client import Record, Refusal, call
from vivactl.declare import members, shown, text_of, with_options
from vivactl.text import say
from vivactl.waiting import print_started
from vivad.model.github import FromIssue
from vivad.protocol.run import Started


def _print(task: Record) -> None:
    say(f"Task {task['id']}: {task['title']}")
    if "execution_id" in task:
        print_started(Started(task["task_id"], task["execution_id"], task["waiting"]))
    else:
        say(f"Start it with `vivactl dispatch --task {task['id']} --to MEMBER`.")


@shown(_print)
@with_options(FromIssue, without=("issue", "text"))
def command(
    options: Record,
    issue: Annotated[str, typer.Argument(help="The issue's number or URL.")],
    text: Annotated[str | None, typer.Argument(help="What to do about it. Default: resolve it.")] = None,
    to: Annotated[str | None, typer.Option(help="Also dispatch it to this member.", autocompletion=members)] = None,
) -> Any:
    """Make a task from a GitHub issue."""
    task = call("issue", issue=issue, text=text and text_of(text), **options)
    try:
        return task | call("dispatch", task=task["id"], to=to) if to else task
    except Refusal as refusal:
        hint = f"{refusal.hint} Then `vivactl dispatch --task {task['id']}`."
        raise Refusal(refusal.code, f"task {task['id']} is kept, but {refusal.message}", hint) from None
