import json
from typing import Annotated

import typer

from vivactl.client import Client, Record
from vivactl.declare import AsJson, Limit, TaskOption
from vivactl.text import columns, fit, print_json, say, when


def command(
    type: Annotated[str | None, typer.Option(help="One type, or a family such as 'execution.*'.")] = None,
    task: TaskOption = None,
    limit: Limit = None,
    follow: Annotated[bool, typer.Option("--follow", help="Go on; with --json, one event a line.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print the journal, oldest first."""
    with Client(patience=60) as client:
        newest = client.call("events", limit=1)[-1]["seq"] if follow else 0
        events = client.call("events", type=type, task=task, limit=limit)
        if as_json and not follow:
            return print_json(events)
        while True:
            for event in events:
                (print_json if as_json else _print)(event)
                newest = max(newest, event["seq"])
            if not follow:
                return None
            print(end="", flush=True)
            events = client.call("events", type=type, task=task, after=newest, seconds=50)


def _print(event: Record) -> None:
    data = {name: value for name, value in event["data"].items() if value not in (None, [], "")}
    facts = " ".join(f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in data.items())
    subject = event["execution_id"] or event["task_id"] or event["member_id"] or "-"
    say(fit(f"{when(event['at'])}  {event['type']:<20} {subject:<7}  {facts}".rstrip(), columns()))
