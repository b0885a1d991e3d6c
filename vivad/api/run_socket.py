"""A run's socket. It passes a bounded number of connections on to a listener that the run cannot reach.

ZeroMQ accepts connections without limit, and aborts the process when descriptors run out.
"""

import asyncio
import resource
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from vivad.api.listener import Listener
from vivad.protocol.address import short_path

CONNECTIONS = 64  # for one run; a further one is hung up on
_RESERVE = 64  # descriptors that no run's connection may use up


class RunSocket:
    connections = CONNECTIONS

    def __init__(self, path: Path, inner: Path, open_inner: Callable[[Path], Listener]) -> None:
        self._path, self._inner, self._open_inner = path, inner, open_inner
        self._loop = asyncio.get_running_loop()
        self._inner_listener: Listener | None = None  # made at the first call, which many runs never make
        self._relays: set[asyncio.Task[None]] = set()
        self._listener = socket.socket(socket.AF_UNIX)
        try:
            path.unlink(missing_ok=True)
            with short_path(str(path)) as address:
                self._listener.bind(address)
            path.chmod(0o600)
        except OSError:
            self._listener.close()
            raise
        self._listener.setblocking(False)
        self._listener.listen()
        self._listen()

    def close(self) -> None:
        self._loop.remove_reader(self._listener.fileno())
        self._listener.close()
        for relay in self._relays:
            relay.cancel()
        if self._inner_listener:
            self._inner_listener.close()
        for path in (self._path, self._inner):  # the inner one may be an earlier daemon's
            path.unlink(missing_ok=True)

    def _listen(self) -> None:
        if self._listener.fileno() >= 0:
            self._loop.add_reader(self._listener.fileno(), self._accept)

    def _accept(self) -> None:
        try:
            caller, _ = self._listener.accept()
        except OSError:  # With no descriptor to spare, the loop would else spin on the waiting caller.
            self._loop.remove_reader(self._listener.fileno())
            self._loop.call_later(0.1, self._listen)
            return
        # A new descriptor has the lowest free number, which so tells how many are in use.
        spare = resource.getrlimit(resource.RLIMIT_NOFILE)[0] - caller.fileno()
        if len(self._relays) >= self.connections or spare < _RESERVE:
            caller.close()
            return
        relay = self._loop.create_task(self._relay(caller))
        self._relays.add(relay)
        relay.add_done_callback(self._relays.discard)

    async def _relay(self, caller: socket.socket) -> None:
        with caller, suppress(OSError), socket.socket(socket.AF_UNIX) as inner, self._door(caller, inner):
            caller.setblocking(False)
            async with asyncio.TaskGroup() as both_ways:
                both_ways.create_task(self._copy(caller, inner))
                both_ways.create_task(self._copy(inner, caller))

    @contextmanager
    def _door(self, caller: socket.socket, inner: socket.socket) -> Iterator[None]:
        """Connect `inner` to the listener that serves this caller."""
        self._inner_listener = self._inner_listener or self._open_inner(self._inner)
        self._connect(inner, self._inner)
        yield

    @staticmethod
    def _connect(inner: socket.socket, path: Path) -> None:
        """A unix socket connects at once, or fails."""
        inner.setblocking(False)
        with short_path(str(path)) as address:
            inner.connect(address)

    async def _copy(self, source: socket.socket, target: socket.socket) -> None:
        with suppress(OSError):
            while data := await self._loop.sock_recv(source, 1 << 16):
                await self._loop.sock_sendall(target, data)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)  # which ends the other way too
