from typing import Annotated

import typer

from vivactl.batch import read_batch
from vivactl.client import Record, ask
from vivactl.derive import shown, takes, text_of, usage
from vivactl.waiting import Outcome, WaitFlag, one_of_many, print_started, started, succeeded
from vivad.model.options import RunArguments
from vivad.protocol.run import BATCH, RUN, VARIANTS, Batch


@shown(print_started, succeeded, RUN.help)
@takes(RunArguments, without=("text",), optional=("to",))
def command(
    options: Record,
    text: Annotated[str | None, typer.Argument(help="The task, or - for standard input.")] = None,
    batch: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="A Markdown list or JSON Lines: one run for each open item or line."),
    ] = None,
    variants: Annotated[str | None, typer.Option(metavar="A,B", help="Give it to each, in its own worktree.")] = None,
    wait: WaitFlag = False,
) -> Outcome | list[Outcome]:
    if batch is not None and text is None:
        lines = read_batch(batch)
        answers = ask(BATCH, Batch(list(lines.values()), options, list(lines)))
    elif text is None or batch is not None:
        raise usage("give the task's text, or --batch FILE")
    elif variants:
        options["to"] = ",".join(filter(None, [options.get("to"), variants]))
        answers = ask(VARIANTS, RunArguments(text=text_of(text), **options))
    elif "to" in options:
        return started(ask(RUN, RunArguments(text=text_of(text), **options)), wait)
    else:
        raise usage("name the member with --to")
    return [one_of_many(answer, wait) for answer in answers]
