import json
from typing import Annotated

import typer
from msgspec import to_builtins

from vivactl.client import LONG_PATIENCE, Client
from vivactl.derive import AsJson, takes
from vivactl.text import columns, fit, print_json, say, when
from vivad.protocol.journal import EVENTS, EventFilter, EventView

Follow = Annotated[bool, typer.Option("--follow", help="Go on; with --json, one event a line.")]


@takes(EventFilter, without=("after", "seconds"))
def command(args: EventFilter, follow: Follow = False, as_json: AsJson = False) -> None:
    """Print the journal, oldest first."""
    with Client(patience=LONG_PATIENCE) as client:
        newest = client.ask(EVENTS, EventFilter(limit=1))[-1].seq if follow else 0
        events = client.ask(EVENTS, args)
        if as_json and not follow:
            return print_json(to_builtins(events))
        while True:
            for event in events:
                print_json(to_builtins(event)) if as_json else _print(event)
                newest = max(newest, event.seq)
            if not follow:
                return None
            print(end="", flush=True)
            events = client.ask(EVENTS, EventFilter(args.type, args.task, after=newest, seconds=50))


def _print(event: EventView) -> None:
    data = {name: value for name, value in event.data.items() if value not in (None, [], "")}
    facts = " ".join(f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in data.items())
    subject = event.execution_id or event.task_id or event.member_id or "-"
    say(fit(f"{when(event.at)}  {event.type:<20} {subject:<7}  {facts}".rstrip(), columns()))
