import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Annotated

import typer

from vivactl.client import LONG_PATIENCE, Client
from vivactl.derive import AsJson, takes
from vivad.model.language import padded, spoken
from vivad.model.transcript import INDENT, MARGINS, as_spoken
from vivad.protocol.execution import LOGS, LogPage, LogRequest

Follow = Annotated[bool, typer.Option("--follow", "-f", help="Go on until the run ends.")]
_MARGIN = re.compile(f"(?m)^({'|'.join((*MARGINS, INDENT))})(.*)")


def print_log(args: LogRequest, follow: Follow = False, as_json: AsJson = False) -> None:
    """Print an execution's transcript: messages, tool calls and results.

    Each entry has a label: agent, call, result, failed, aside (a sub-agent), denied, retry, error, note, or output (a
    line that is no event, such as stderr). A line or a streamed message appears once it is complete. For a queued task,
    --follow first waits for the run. A member that reads another's log gets only the `agent` entries, and no --raw.

    Control characters are dropped or spelt out, and secrets are masked, with --raw too: the values that Viva knows,
    also JSON-escaped or URL-encoded, and the shapes of keys, JWTs, bearer tokens, passwords in URLs and private keys.
    Where a streamed message holds one, --raw shows a `viva.redacted` event in place of its pieces.
    """
    pages = _pages(args, follow)
    if not as_json:
        for page in pages:
            # The daemon has made it safe for a terminal.
            print(
                page.text if spoken() == "en" or args.raw or args.check else _relabelled(page.text), end="", flush=True
            )
        return
    # One JSON value, written piece by piece, since a log can be larger than memory.
    first = next(pages)
    print(f'{{"id": {json.dumps(first.id)}, "text": "', end="")
    for page in chain([first], pages):
        print(json.dumps(page.text, ensure_ascii=False)[1:-1], end="", flush=True)
    print('"}')


def _relabelled(text: str) -> str:
    """A transcript's page begins with a label. Plain output has none, and stays as it is."""

    def line(found: re.Match[str]) -> str:
        label, rest = as_spoken(MARGINS.get(found[1]), found[2])
        return padded(label, 9) + rest

    return _MARGIN.sub(line, text) if text[:1].strip() and _MARGIN.match(text) else text


def _pages(request: LogRequest, follow: bool) -> Iterator[LogPage]:
    request.seconds = 25 if follow else 0
    with Client(patience=LONG_PATIENCE) as client:
        while True:
            page = client.ask(LOGS, request)
            last = page.done or (page.offset == request.offset and not follow)
            if page.text or last:
                yield page
            if last:
                return
            request.id, request.offset = page.id, page.offset  # a task may get a later run meanwhile


command = takes(LogRequest)(print_log)
