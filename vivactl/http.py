"""Serves an ASGI application on a loopback port, for the channels that listen."""

import asyncio
import errno
import socket
from collections.abc import Awaitable, Callable

import uvicorn
from starlette.types import ASGIApp

from vivactl.client import Refusal


def listen(port: int) -> socket.socket:
    try:
        server = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        cause = "another program is using it" if error.errno == errno.EADDRINUSE else error.strerror
        raise Refusal("UNAVAILABLE", f"port {port} cannot be opened: {cause}", "Give another with --port.") from None
    # asyncio sets this only if a socket names its protocol. Without it, a short body waits 40 ms behind its headers.
    server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return server


def serve_http(app: ASGIApp, port: int, ready: Callable[[], object]) -> None:
    """Until the process ends."""

    async def for_ever() -> None:
        ready()
        await asyncio.Event().wait()

    serve_socket(app, listen(port), for_ever)


def serve_socket(
    app: ASGIApp,
    listener: socket.socket,
    meanwhile: Callable[[], Awaitable[None]],
    connections: int = 256,
    protocol: type[asyncio.Protocol] | None = None,
) -> None:
    """Until `meanwhile` returns. No request is logged, since an address may hold a secret."""
    config = uvicorn.Config(
        app,
        http=protocol or "h11",
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        limit_concurrency=connections,
    )
    asyncio.run(_Server(config, meanwhile).serve([listener]))


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, meanwhile: Callable[[], Awaitable[None]]) -> None:
        super().__init__(config)
        self._meanwhile = meanwhile

    async def main_loop(self) -> None:
        """uvicorn's own wakes ten times a second, to look for a signal and to renew the Date header."""
        await self._meanwhile()

    def handle_exit(self, sig: int, frame: object) -> None:
        raise SystemExit(128 + sig)
