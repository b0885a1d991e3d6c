"""Keeps each channel that the owner has started running, with this daemon and with the next."""

import asyncio
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgspec
import structlog

from vivad.channels.process import ChannelProcess
from vivad.model.errors import VivaError
from vivad.model.home import Home
from vivad.protocol.channel import Channel, Config, Greeting
from vivad.protocol.setup import Finding
from vivad.system.background import Background
from vivad.system.component import component
from vivad.system.environment import allowed
from vivad.system.private import replace_privately

_LONGEST_PAUSE = 60  # seconds between two starts of a channel that keeps ending


@component
class Channels:
    """A channel is on while its file exists. Its process knows by its standard input that the daemon has let go."""

    home: Home
    environ: dict[str, str]
    background: Background
    known: list[Channel[Any]]
    open_socket: Callable[[Channel[Any]], Path]
    close_socket: Callable[[Channel[Any]], None]

    def __post_init__(self) -> None:
        self._keepers: dict[str, asyncio.Task[None]] = {}
        self._turns = {channel.name: asyncio.Lock() for channel in self.known}
        self.running: set[str] = set()  # the names of those that are ready
        self.problems: dict[str, Greeting] = {}  # by name, of those that are on and not running

    def config(self, channel: Channel[Config]) -> Config | None:
        """None: it is off."""
        path = self._file(channel)
        try:
            return msgspec.json.decode(path.read_bytes(), type=channel.config)
        except FileNotFoundError:
            return None
        except msgspec.DecodeError as error:
            raise VivaError("UNAVAILABLE", f"{path} is damaged: {error}", "Delete it, and set it up again.") from None

    def save(self, channel: Channel[Config], config: Config) -> None:
        """For its next start."""
        self.home.channels.mkdir(0o700, exist_ok=True)
        replace_privately(self._file(channel), msgspec.json.encode(config))

    async def start(self, channel: Channel[Config], config: Config) -> None:
        """Returns once it is ready. If it cannot start, it raises and all stays as it was."""
        async with self._turns[channel.name]:
            await self._end(channel)
            try:
                process = await self._launch(channel, config)
                try:
                    self.save(channel, config)
                except OSError:
                    await process.end(self.background.stopping.is_set())
                    raise
            except (VivaError, OSError):
                self._take_up(channel)
                raise
            self._keepers[channel.name] = self.background.spawn(self._keep(channel, process))
            await asyncio.sleep(0)  # A keeper that is cancelled before its first step would leave the process running.

    async def stop(self, channel: Channel[Any]) -> bool:
        """Whether it was on."""
        async with self._turns[channel.name]:
            was_on = self._file(channel).exists()
            self._file(channel).unlink(missing_ok=True)
            await self._end(channel)
            return was_on

    def findings(self) -> Iterator[Finding]:
        for channel in self.known:
            if down := self.problems.get(channel.name):
                yield Finding("channels", "problem", f"{channel.name} is not running: {down.problem}", down.hint)
            elif self._file(channel).exists():
                yield Finding("channels", "ok", channel.name)

    def take_up(self) -> None:
        for channel in self.known:
            self._take_up(channel)

    def _take_up(self, channel: Channel[Any]) -> None:
        if self._file(channel).exists():
            self._keepers[channel.name] = self.background.spawn(self._keep(channel, None))
        else:
            self.close_socket(channel)

    async def _end(self, channel: Channel[Any]) -> None:
        if keeper := self._keepers.pop(channel.name, None):
            keeper.cancel()
            await asyncio.wait([keeper])
        self.problems.pop(channel.name, None)
        self.close_socket(channel)

    async def _keep(self, channel: Channel[Any], process: ChannelProcess | None) -> None:
        pause = 0.1
        while True:
            began = time.monotonic()
            try:
                if process is None:
                    if (config := self.config(channel)) is None:
                        return
                    process = await self._launch(channel, config)
                self.problems.pop(channel.name, None)
                self.running.add(channel.name)
                problem = self._ended(channel, await process.wait())
            except VivaError as error:
                problem = Greeting(error.message, error.hint)
            except OSError as error:
                problem = Greeting(f"{channel.name} cannot start: {error}", "See `vivactl doctor`.")
            finally:
                self.running.discard(channel.name)
                if process:
                    await process.end(self.background.stopping.is_set())
            self.problems[channel.name], process = problem, None
            structlog.get_logger().warning("channel.ended", channel=channel.name, cause=problem.problem)
            pause = 0.1 if time.monotonic() - began > _LONGEST_PAUSE else min(pause * 2, _LONGEST_PAUSE)
            await asyncio.sleep(pause)

    async def _launch(self, channel: Channel[Config], config: Config) -> ChannelProcess:
        self.home.channels.mkdir(0o700, exist_ok=True)
        env = allowed(self.environ) | {"VIVA_SOCKET": str(self.open_socket(channel))}
        process = ChannelProcess(channel, env, self._log(channel))
        try:
            greeting = await process.greeting(config) or self._ended(channel, None)
            if greeting.problem:
                raise VivaError("UNAVAILABLE", greeting.problem, greeting.hint)
        except BaseException:
            await process.end(self.background.stopping.is_set())
            raise
        return process

    def _ended(self, channel: Channel[Any], code: int | None) -> Greeting:
        what = "did not start" if code is None else f"ended with code {code}"
        return Greeting(f"the {channel.name} process {what}", f"See {self._log(channel)}.")

    def _file(self, channel: Channel[Any]) -> Path:
        return self.home.channels / f"{channel.name}.json"

    def _log(self, channel: Channel[Any]) -> Path:
        return self.home.log.with_name(f"{channel.name}.log")
