import json
from collections.abc import Iterator
from itertools import chain
from typing import Annotated

import typer

from vivactl.client import Client, Record
from vivactl.declare import AsJson, RunId


def command(
    id: RunId,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on until the run ends.")] = False,
    raw: Annotated[bool, typer.Option("--raw", help="The CLI's own stream, in place of a transcript.")] = False,
    check: Annotated[bool, typer.Option("--check", help="The output of the run's check.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print an execution's transcript: messages, tool calls and results."""
    pages = _pages(id, follow, raw=raw, check=check)
    if not as_json:
        for page in pages:
            print(page["text"], end="", flush=True)  # the daemon has made it safe for a terminal
        return
    # One JSON value, written piece by piece, since a log can be larger than memory.
    first = next(pages)
    print(f'{{"id": {json.dumps(first["id"])}, "text": "', end="")
    for page in chain([first], pages):
        print(json.dumps(page["text"], ensure_ascii=False)[1:-1], end="", flush=True)
    print('"}')


def _pages(id: str, follow: bool, **view: bool) -> Iterator[Record]:
    offset = 0
    with Client(patience=60) as client:
        while True:
            page = client.call("logs", id=id, offset=offset, seconds=25 if follow else 0, **view)
            last = page["done"] or (page["offset"] == offset and not follow)
            if page["text"] or last:
                yield page
            if last:
                return
            id, offset = page["id"], page["offset"]  # a task may get a later run meanwhile
