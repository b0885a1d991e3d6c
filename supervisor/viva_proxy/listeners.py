"""A job's listening sockets: the proxy and this machine's allowed services inside, and its own servers outside."""

import asyncio
import errno
import logging
import os
import socket
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from functools import partial

from viva_proxy.closed_ports import ClosedPorts
from viva_proxy.dialing import Dialer
from viva_proxy.exchange import Exchange
from viva_proxy.hosts import Host
from viva_proxy.namespace import RAW, sockets_in
from viva_proxy.streams import CHUNK, Stream, join

MOST_CONNECTIONS = 512  # of one job, so that it cannot use up the descriptors of all
_Serve = Callable[[Stream], Awaitable[None]]
_log = logging.getLogger(__name__)


class Listeners:
    def __init__(self, dialer: Dialer, namespace: int | None) -> None:
        """Without a namespace the job shares this machine's loopback."""
        self._dialer, self._namespace = dialer, namespace
        self._inside: set[int] = set()
        self._outside: set[int] = set()
        self._sockets: list[socket.socket] = []
        self._connections: set[asyncio.Task[None]] = set()

    def open(self) -> None:
        """Those that the policy asks for, and that are not open yet."""
        policy = self._dialer.policy
        if self._namespace is None:
            self._open_outside({policy.port: self._proxy})
            return
        wanted: dict[int, _Serve] = dict.fromkeys(policy.aliases, self._proxy)
        wanted |= {host.port: partial(self._to_machine, host) for host in policy.local if host.port}
        wanted[policy.port] = self._proxy
        sixes = {host.port for host in policy.local if ":" in host.name}
        if ports := [port for port in wanted if port not in self._inside]:
            families = [socket.AF_INET6 if port in sixes else socket.AF_INET for port in ports]
            sockets = sockets_in(self._namespace, families if self._sockets else [*families, RAW])
            for raw in sockets[len(ports) :]:
                self._sockets.append(raw)
                ClosedPorts(raw, self._dialer, lambda port: port in self._inside or port in self._outside)
            for port, made in zip(ports, sockets, strict=False):
                if self._listen(made, "", port, wanted[port]):  # on every address, since loopback may not be up yet
                    self._inside.add(port)
        self._open_outside({port: partial(self._to_job, port) for port in policy.served})

    def close(self) -> None:
        for each in self._sockets:
            asyncio.get_running_loop().remove_reader(each)
            each.close()
        self._sockets.clear()
        for connection in self._connections:
            connection.cancel()
        if self._namespace is not None:
            os.close(self._namespace)

    def _open_outside(self, wanted: dict[int, _Serve]) -> None:
        for port in wanted.keys() - self._outside:
            if self._listen(socket.socket(), "127.0.0.1", port, wanted[port]):
                self._outside.add(port)

    def _listen(self, listener: socket.socket, address: str, port: int, serve: _Serve) -> bool:
        try:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.setblocking(False)
            listener.bind((address, port))
            listener.listen(MOST_CONNECTIONS)
        except OSError as error:
            _log.warning("port %d of %s cannot be opened: %s", port, self._dialer.policy.folder, error)
            listener.close()
            return False
        self._sockets.append(listener)
        self._await_connections(listener, serve)
        return True

    def _await_connections(self, listener: socket.socket, serve: _Serve) -> None:
        if listener in self._sockets:
            asyncio.get_running_loop().add_reader(listener, self._accept, listener, serve)

    def _accept(self, listener: socket.socket, serve: _Serve) -> None:
        try:
            accepted, _ = listener.accept()
        except OSError as error:
            if error.errno in (errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.ENOBUFS):
                loop = asyncio.get_running_loop()
                loop.remove_reader(listener)
                loop.call_later(1, self._await_connections, listener, serve)
            return
        if len(self._connections) >= MOST_CONNECTIONS:
            accepted.close()
            return
        connection = asyncio.create_task(self._serve(accepted, serve))
        self._connections.add(connection)
        connection.add_done_callback(self._connections.discard)

    async def _serve(self, accepted: socket.socket, serve: _Serve) -> None:
        with suppress(OSError, EOFError):  # either end may go away at any time
            stream = await _stream(accepted)
            with closing(stream.writer):
                await serve(stream)

    async def _proxy(self, job: Stream) -> None:
        await Exchange(job, self._dialer).serve()

    async def _to_machine(self, host: Host, job: Stream) -> None:
        service, _ = await self._dialer.dial(host, "tcp")
        with closing(service.writer):
            await join(job, service)

    async def _to_job(self, port: int, visitor: Stream) -> None:
        assert self._namespace is not None
        if port in self._inside:  # that would lead straight back here
            return
        for family, address in ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")):
            (made,) = sockets_in(self._namespace, [family])
            with made:
                try:
                    await asyncio.get_running_loop().sock_connect(made, (address, port))
                except OSError:
                    continue
                server = await _stream(made.dup())
            with closing(server.writer):
                await join(visitor, server)
                return


async def _stream(connected: socket.socket) -> Stream:
    # asyncio does this only for a socket whose protocol it knows. Without it, small writes wait 40 ms.
    connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return Stream(*await asyncio.open_connection(sock=connected, limit=CHUNK))
