"""The way from another machine to a run's socket on the first, and to Temporal.

SSH forwards one socket for both. Whoever connects names the target with HTTP's CONNECT, which Temporal's SDK speaks.
"""

import asyncio
import socket
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

from viva_proxy.streams import Stream, join
from vivad.protocol.address import short_path

_FOR_A_RUN, _FOR_A_MACHINE = 64, 512  # connections; a further one is hung up on
_END = b"\r\n\r\n"


class Door:
    """A socket whose callers are each joined to the stream that `onward` opens."""

    def __init__(self, path: Path, most: int, onward: Callable[[Stream], Awaitable[Stream]]) -> None:
        self._path, self._most, self._onward = path, most, onward
        self._callers: set[asyncio.Task[Any]] = set()

    async def open(self) -> "Door":
        listener = socket.socket(socket.AF_UNIX)
        try:
            self._path.unlink(missing_ok=True)
            with short_path(str(self._path)) as address:
                listener.bind(address)
            self._path.chmod(0o600)
        except OSError:
            listener.close()
            raise
        self._server = await asyncio.start_unix_server(self._serve, sock=listener)
        return self

    def close(self) -> None:
        self._server.close()
        self._path.unlink(missing_ok=True)
        self.hang_up()

    def hang_up(self) -> None:
        for caller in self._callers:
            caller.cancel()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.current_task()
        assert task
        self._callers.add(task)
        with closing(writer), suppress(OSError, EOFError, asyncio.LimitOverrunError, asyncio.CancelledError):
            if len(self._callers) <= self._most:
                async with asyncio.timeout(30):
                    target = await self._onward(caller := Stream(reader, writer))
                with closing(target.writer):
                    await join(caller, target)
        self._callers.discard(task)


def door_of_machine(path: Path, dial: Callable[[str], Awaitable[Stream]]) -> Door:
    """On the first machine. `dial` gets the name that was asked for, and raises OSError to refuse."""

    async def onward(caller: Stream) -> Stream:
        words = (await caller.reader.readuntil(_END)).split(b" ", 2)
        if len(words) < 3 or words[0] != b"CONNECT":
            raise ConnectionRefusedError
        target = await dial(words[1].decode("ascii", "replace"))
        caller.writer.write(b"HTTP/1.1 200 OK" + _END)
        return target

    return Door(path, _FOR_A_MACHINE, onward)


def door_of_run(path: Path, execution_id: str, forwarded: Callable[[], str]) -> Door:
    """On the machine where it runs. The run cannot choose the target."""
    return Door(path, _FOR_A_RUN, partial(_through, execution_id, forwarded))


async def dial_socket(path: str | Path) -> Stream:
    with short_path(str(path)) as address:
        return Stream(*await asyncio.open_unix_connection(address))


async def _through(execution_id: str, forwarded: Callable[[], str], _: Stream) -> Stream:
    stream = await dial_socket(forwarded())
    try:
        stream.writer.write(f"CONNECT {execution_id} HTTP/1.1".encode() + _END)
        await stream.reader.readuntil(_END)
    except BaseException:
        stream.writer.close()
        raise
    return stream
