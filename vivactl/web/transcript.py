"""A run's transcript: its end for a page, and all of it as a file."""

import re
from collections.abc import Iterator

from msgspec import Struct
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from vivactl.client import Client, Refusal, ask
from vivactl.text import clean
from vivad.model.language import retold
from vivad.model.transcript import INDENT, MARGINS, as_spoken
from vivad.protocol.execution import LOGS, LogPage, LogRequest

GLIMPSE = 32 << 10  # bytes of a log, on the report
READABLE = 200 << 10  # on a task's page
MOST_LINES = 1000  # of plain output, at one time
MOST_FOLLOWED = 8  # by one page
_ENTRY = re.compile(f"(?m)^({'|'.join(MARGINS)})")


class Tail(Struct):
    run: str
    text: str
    offset: int | None  # from where it can be followed


def tail_of(client: Client, run: str, size: int) -> Tail:
    try:
        page = client.ask(LOGS, LogRequest(run, last=size))
    except Refusal as refusal:
        return Tail(run, retold(refusal.message), None)
    return Tail(run, "…\n" * (page.offset > size) + page.text, page.offset)


def entries_of(text: str) -> list[tuple[str, str, str]]:
    """Each has its label, the reader's word for that, and its text. Plain output has no label."""
    plain, *parts = _ENTRY.split(clean(text))
    earlier, *lines = plain.rsplit("\n", MOST_LINES + 1)
    entries = [("", "\n".join(["…" if len(lines) > MOST_LINES else earlier, *lines]))] if plain else []
    entries += [
        (margin, body.replace("\n" + INDENT, "\n")) for margin, body in zip(parts[::2], parts[1::2], strict=True)
    ]
    return [(margin.strip(), *as_spoken(MARGINS.get(margin), body.removesuffix("\n"))) for margin, body in entries]


def download(request: Request) -> Response:
    def texts(page: LogPage) -> Iterator[str]:
        offset = 0
        while page.offset != offset:
            yield clean(page.text)
            offset, page = page.offset, ask(LOGS, LogRequest(page.id, page.offset))

    return StreamingResponse(texts(ask(LOGS, LogRequest(request.path_params["id"]))), media_type="text/plain")
