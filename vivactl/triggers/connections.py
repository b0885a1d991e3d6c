"""uvicorn waits for a request's headers without end, so a few silent connections could shut the real sender out."""

import asyncio
from typing import ClassVar

from uvicorn.protocols.http.h11_impl import H11Protocol

MOST_CONNECTIONS = 160
LIFETIME = 20  # seconds for one request, from its first byte to its answer


class Connection(H11Protocol):
    """Each has a deadline, and when there are too many, the one that has waited longest makes room."""

    _deadlines: ClassVar[dict["Connection", asyncio.TimerHandle]] = {}  # the nearest first
    _finishing: ClassVar[bool] = False

    @classmethod
    async def finish_all(cls) -> None:
        """Each may have one more answer. uvicorn would close one whose request it has not read yet."""
        cls._finishing = True
        await asyncio.sleep(0.1)  # One that was just accepted is not known yet.
        while cls._deadlines:
            await asyncio.sleep(0.1)

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        if len(self._deadlines) >= MOST_CONNECTIONS:
            min(self._deadlines, key=Connection._awaits_answer)._drop()
        self._begin()

    def on_response_complete(self) -> None:
        if self._forget():
            self._begin()
        if self._finishing:
            self.transport.close()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._forget()
        super().connection_lost(exc)

    def _awaits_answer(self) -> bool:
        return bool(self.cycle and not (self.cycle.more_body or self.cycle.response_complete or self.flow.write_paused))

    def _begin(self) -> None:
        self._deadlines[self] = self.loop.call_later(LIFETIME, self._drop)

    def _forget(self) -> bool:
        if deadline := self._deadlines.pop(self, None):
            deadline.cancel()
        return deadline is not None

    def _drop(self) -> None:
        self._forget()
        self.transport.abort()
