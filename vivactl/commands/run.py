import json
import sys
from typing import Annotated

import typer

from vivactl.client import Record, Refusal, ask
from vivactl.derive import shown, takes, text_of, usage, variables
from vivactl.waiting import Outcome, WaitFlag, one_of_many, print_started, started, succeeded
from vivad.model.options import RunArguments
from vivad.protocol.address import MESSAGE_LIMIT
from vivad.protocol.run import BATCH, RUN, VARIANTS, Batch


@shown(print_started, succeeded, RUN.description)
@takes(RunArguments, without=("text",), optional=("to",))
def command(
    options: Record,
    text: Annotated[str | None, typer.Argument(help="The task, or - for standard input.")] = None,
    batch: Annotated[str | None, typer.Option(metavar="FILE", help="JSON Lines: one run a line.")] = None,
    variants: Annotated[str | None, typer.Option(metavar="A,B", help="Give it to each, in its own worktree.")] = None,
    wait: WaitFlag = False,
) -> Outcome | list[Outcome]:
    if batch is not None and text is None:
        lines = _read_batch(batch)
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


def _read_batch(name: str) -> dict[int, Record]:
    try:
        with open(sys.stdin.fileno() if name == "-" else name, encoding="utf-8-sig") as file:
            content = file.read(MESSAGE_LIMIT + 1)
    except (OSError, UnicodeDecodeError) as error:
        raise Refusal("INVALID", f"{name} cannot be read: {error}", "Give a JSON Lines file saved as UTF-8.") from None
    if len(content) > MESSAGE_LIMIT:
        raise Refusal("TOO_LARGE", f"{name} is larger than {MESSAGE_LIMIT >> 20} MiB", "Split it.")
    runs = {number: _run_on(line, name, number) for number, line in enumerate(content.split("\n"), 1) if line.strip()}
    if not runs:
        raise Refusal("INVALID", f"{name} is empty", 'Put one run on each line, such as {"text": "Fix the build"}.')
    return runs


def _run_on(line: str, name: str, number: int) -> Record:
    try:
        run = json.loads(line)
        if not isinstance(run, dict):
            raise ValueError("it is not an object")
    except (ValueError, RecursionError) as error:
        cause = f"{error.msg} at column {error.colno}" if isinstance(error, json.JSONDecodeError) else error
        hint = 'Nothing was queued. Each line is one object, such as {"text": "Fix the build"}.'
        raise Refusal("INVALID", f"{name}, line {number}: {cause}", hint) from None
    if names := run.get("pass_env") or run.get("pass-env"):
        run["env"] = variables([str(each) for each in (names if isinstance(names, list) else [names])])
    return run
