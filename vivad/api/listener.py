"""One ZeroMQ socket, on the loop."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

import zmq

from vivad.protocol.address import MESSAGE_LIMIT, short_path

DROPPED_PAST = 4 * MESSAGE_LIMIT
_AT_ONCE = 64  # requests in progress; further ones wait in the socket
_BURST = 16  # requests taken in one turn of the loop, so that no caller can keep the others out


class Listener:
    def __init__(
        self, context: "zmq.Context[zmq.Socket[bytes]]", path: Path, answer: Callable[[zmq.Frame], Awaitable[bytes]]
    ) -> None:
        self._path, self._answer = path, answer
        self._loop = asyncio.get_running_loop()
        self._answering: set[asyncio.Task[None]] = set()
        self.capacity = _AT_ONCE
        self._socket = context.socket(zmq.ROUTER)
        # ZeroMQ hangs up without a word past this size, so it lies well above the limit that gets an error reply.
        self._socket.setsockopt(zmq.MAXMSGSIZE, DROPPED_PAST)
        self._socket.setsockopt(zmq.RCVHWM, 4)
        self._socket.setsockopt(zmq.SNDHWM, _AT_ONCE)  # replies kept for a caller that does not read
        self._socket.setsockopt(zmq.LINGER, 200)
        try:
            with short_path(str(path)) as address:
                self._socket.bind(f"ipc://{address}")
        except zmq.ZMQError as error:
            self._socket.close()
            raise OSError(error.errno, error.strerror, str(path)) from None
        path.chmod(0o600)
        self._descriptor = self._socket.fileno()
        self._loop.add_reader(self._descriptor, self._receive)
        self._loop.call_soon(self._receive)

    def close(self) -> None:
        if self._socket.closed:
            return
        self._loop.remove_reader(self._descriptor)
        self._socket.close()
        self._path.unlink(missing_ok=True)

    def _receive(self) -> None:
        # The descriptor signals only a change, so the socket must be asked again after every use.
        for _ in range(_BURST):
            if self._socket.closed or not int(self._socket.getsockopt(zmq.EVENTS)) & zmq.POLLIN:
                return
            if len(self._answering) >= self.capacity:
                return
            task = self._loop.create_task(self._reply(self._socket.recv_multipart(zmq.NOBLOCK, copy=False)))
            self._answering.add(task)
            task.add_done_callback(self._done)
        self._loop.call_soon(self._receive)

    async def _reply(self, frames: list[zmq.Frame]) -> None:
        reply = await self._answer(frames[-1])
        # A ROUTER drops what a vanished caller, or one that never reads, cannot take. It never blocks.
        with suppress(zmq.ZMQError):
            self._socket.send_multipart([*frames[:-1], reply], zmq.NOBLOCK)

    def _done(self, task: asyncio.Task[None]) -> None:
        self._answering.discard(task)
        self._receive()
