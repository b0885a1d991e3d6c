"""Requests to another machine's daemon, in the daemon's own protocol, through a forwarded socket."""

import asyncio
import os
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import TypeVar

import msgspec
import zmq
import zmq.asyncio
from msgspec import Raw, Struct

from vivad.model.errors import Code, VivaError
from vivad.model.language import english
from vivad.pool.messages import Request, Sentence
from vivad.protocol.address import MESSAGE_LIMIT, PROTOCOL, short_path
from vivad.protocol.pool import GUEST
from vivad.runner.runner import OutOfReach

T = TypeVar("T")
_GONE = zmq.EVENT_CLOSED | zmq.EVENT_DISCONNECTED | zmq.EVENT_CONNECT_RETRIED
_PATIENCE = 90.0  # seconds. SSH notices a dead link long before; this is for a daemon that hangs


class _Error(Struct):
    code: Code
    message: Sentence
    hint: Sentence


class _Reply(Struct):
    id: str | None
    result: Raw = Raw(b"null")
    error: _Error | None = None


class Line:
    """It never reconnects: once it has broken, every request raises `OutOfReach`."""

    def __init__(self, machine: str, path: Path) -> None:
        self._machine, self._stack = machine, ExitStack()
        self._waiting: dict[str, asyncio.Future[_Reply]] = {}
        self.broken: asyncio.Future[str] = asyncio.get_running_loop().create_future()  # gives the cause
        self._socket = _context().socket(zmq.DEALER)
        self._stack.callback(self._socket.close, 0)
        for option, value in ((zmq.RECONNECT_IVL, -1), (zmq.MAXMSGSIZE, MESSAGE_LIMIT), (zmq.SNDHWM, 0)):
            self._socket.setsockopt(option, value)
        monitor = self._socket.get_monitor_socket(_GONE, f"inproc://{os.urandom(8).hex()}")
        self._stack.callback(monitor.close, 0)
        self._stack.callback(self._socket.disable_monitor)
        self._socket.connect(f"ipc://{self._stack.enter_context(short_path(str(path)))}")
        for listening in (self._receive(), self._await_end(monitor)):
            self._stack.callback(asyncio.create_task(listening).cancel)

    def close(self, cause: str) -> None:
        if not self.broken.done():
            self.broken.set_result(cause)
            self._stack.close()

    async def ask(self, request: Request, kind: type[T]) -> T:
        """A refusal is a `VivaError` that names the machine."""
        id = os.urandom(8).hex()
        answered = self._waiting[id] = asyncio.get_running_loop().create_future()
        try:
            if not self.broken.done():
                sent = {"v": PROTOCOL, "id": id, "command": GUEST.name, "args": {"request": request}}
                self._socket.send(msgspec.json.encode(sent))
            either: list[asyncio.Future[_Reply] | asyncio.Future[str]] = [answered, self.broken]
            await asyncio.wait(either, timeout=_PATIENCE, return_when=asyncio.FIRST_COMPLETED)
        finally:
            del self._waiting[id]
        if not answered.done():
            self.close(english("its daemon does not answer"))
            raise OutOfReach(self.broken.result())
        if error := answered.result().error:
            raise VivaError(error.code, f"on {self._machine}, {error.message}", error.hint)
        try:
            return msgspec.json.decode(answered.result().result, type=kind)
        except msgspec.DecodeError as fault:
            message = f"{self._machine} gave an answer that is not valid: {fault!s:.200}"
            raise VivaError("INVALID", message, "Install the same Viva on both.") from None

    async def _receive(self) -> None:
        while True:
            try:
                reply = msgspec.json.decode(await self._socket.recv(), type=_Reply)
            except (msgspec.DecodeError, UnicodeError, RecursionError):
                return self.close("what answers there is not Viva's daemon")
            if (waiting := self._waiting.get(reply.id or "")) and not waiting.done():
                waiting.set_result(reply)

    async def _await_end(self, monitor: zmq.asyncio.Socket) -> None:
        await monitor.recv_multipart()
        self.close(english("its daemon is not running"))


@cache
def _context() -> zmq.asyncio.Context:
    return zmq.asyncio.Context()
