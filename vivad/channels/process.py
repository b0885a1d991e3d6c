"""One process of a channel. It is not asyncio's own kind, which is killed when the daemon's loop closes."""

import asyncio
import sys
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE, Popen
from typing import Any

import msgspec

from vivad.protocol.channel import Channel, Greeting

_TO_START = 60  # seconds
_TO_END = 5
_LOG_LIMIT = 5 * 2**20


class ChannelProcess:
    """Its output ends when it does."""

    def __init__(self, channel: Channel[Any], env: dict[str, str], log: Path) -> None:
        self._channel, self._output = channel, asyncio.StreamReader()
        self._reading: asyncio.ReadTransport | None = None
        command = [sys.executable, "-EP", "-m", channel.module, channel.name]
        with log.open("wb" if log.exists() and log.stat().st_size > _LOG_LIMIT else "ab") as errors:
            self._process = Popen(
                command, 0, stdin=PIPE, stdout=PIPE, stderr=errors, cwd="/", env=env, start_new_session=True
            )

    async def greeting(self, config: msgspec.Struct) -> Greeting | None:
        """Passes over what a library prints as it is imported."""
        assert self._process.stdin
        with suppress(BrokenPipeError):
            self._process.stdin.write(msgspec.json.encode(config) + b"\n")
        self._reading, _ = await asyncio.get_running_loop().connect_read_pipe(
            lambda: asyncio.StreamReaderProtocol(self._output), self._process.stdout
        )
        with suppress(TimeoutError, ValueError):
            async with asyncio.timeout(_TO_START):
                async for line in self._output:
                    with suppress(msgspec.DecodeError):
                        return msgspec.json.decode(line, type=Greeting)
        return None

    async def wait(self) -> int:
        if self._reading:
            await self._output.read()
        while (code := self._process.poll()) is None:
            await asyncio.sleep(0.01)
        return code

    async def end(self, with_daemon: bool) -> None:
        assert self._process.stdin
        self._process.stdin.close()
        if self._channel.lingers and with_daemon:
            if self._reading:
                self._reading.close()
            return
        if self._channel.lingers:
            self._process.terminate()
        try:
            await asyncio.wait_for(self.wait(), _TO_END)
        except TimeoutError:
            self._process.kill()
            self._reading = None
            await self.wait()
