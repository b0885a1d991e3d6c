"""Server-sent events: that the journal has grown, and what the runs on a page have printed."""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from vivactl.client import Client, Refusal, ask
from vivactl.web.transcript import MOST_FOLLOWED, READABLE, entries_of
from vivad.protocol.execution import LOGS, LogRequest
from vivad.protocol.journal import EVENTS, EventFilter

T = TypeVar("T")
Tell = Callable[[str, object], Awaitable[None]]
_LONGEST_WAIT = 50  # seconds: the most that the daemon holds a request
_PAUSE = 0.05  # between two pieces of a transcript
_HEADERS = [(b"content-type", b"text/event-stream"), (b"x-accel-buffering", b"no")]


def last_seq(client: Client) -> int:
    return max((event.seq for event in client.ask(EVENTS, EventFilter(limit=1))), default=0)


class Follower:
    """One request at a time waits on the journal, for all pages. It is not renewed while no page waits."""

    def __init__(self) -> None:
        self._seq = 0
        self._asking: asyncio.Future[int] | None = None

    async def beyond(self, seq: int) -> int:
        while self._seq <= seq:
            if self._asking is None or self._asking.done():
                self._asking = _aside(self._ask)
            await asyncio.shield(self._asking)
        return self._seq

    def _ask(self) -> int:
        with Client() as client:
            if self._seq:
                client.ask(EVENTS, EventFilter(after=self._seq, seconds=_LONGEST_WAIT, limit=1))
            self._seq = last_seq(client)
        return self._seq


class Stream:
    """Asked for with `after=SEQ`, and `log=RUN:OFFSET` for each transcript."""

    def __init__(self) -> None:
        self._follower = Follower()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        query = Request(scope).query_params
        logs = [re.fullmatch(r"(\w{1,40}):(\d{1,15})", each) for each in query.getlist("log")[:MOST_FOLLOWED]]
        if not re.fullmatch(r"\d{1,15}", query.get("after", "")) or not all(logs):
            return await Response(status_code=400)(scope, receive, send)

        async def tell(event: str, data: object) -> None:
            body = f"event: {event}\ndata: {json.dumps(data)}\n\n".encode()
            await send({"type": "http.response.body", "body": body, "more_body": True})

        await send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
        await tell("hello", None)  # Some proxies and browsers hold the headers back until there is a body.
        lasting = [asyncio.create_task(each) for each in (_closed(receive), self._changes(tell, int(query["after"])))]
        following = [asyncio.create_task(_log(tell, each[1], int(each[2]))) for each in logs if each]
        try:
            await asyncio.wait(lasting, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in (*lasting, *following):
                task.cancel()
        return await send({"type": "http.response.body"})

    async def _changes(self, tell: Tell, seq: int) -> None:
        with suppress(Refusal):  # The stream ends, and the page connects again.
            while True:
                await tell("change", seq := await self._follower.beyond(seq))


async def _closed(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


async def _log(tell: Tell, run: str, offset: int) -> None:
    """Of a run that prints faster than anybody reads, only the end is sent."""
    request = LogRequest(run, offset, seconds=_LONGEST_WAIT, last=READABLE)
    with suppress(Refusal):
        while not (page := await _aside(lambda: ask(LOGS, request))).done:
            if page.offset != request.offset:
                text = "…\n" * (page.offset - request.offset > READABLE) + page.text
                await tell("log", {"run": run, "offset": page.offset, "entries": entries_of(text)})
                request.offset = page.offset
            await asyncio.sleep(_PAUSE)


def _aside(work: Callable[[], T]) -> asyncio.Future[T]:
    """In a thread of its own. A shared pool would fill with the long waits of pages that have closed."""
    thread = ThreadPoolExecutor(1)
    try:
        return asyncio.get_running_loop().run_in_executor(thread, work)
    finally:
        thread.shutdown(wait=False)
