"""Whether this machine leads a pool, which machines are in it, and the links to them."""

import asyncio
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import structlog
from msgspec import Struct
from msgspec.structs import replace

from viva_proxy.hosts import parse_host
from viva_proxy.streams import Stream
from vivad.channels.channels import Channels
from vivad.model.check import Check
from vivad.model.errors import VivaError
from vivad.model.execution import Execution
from vivad.model.home import Home
from vivad.model.record import random_id
from vivad.pool.doors import dial_socket, door_of_machine
from vivad.pool.line import Line
from vivad.pool.link import Link
from vivad.pool.messages import Allow, Done, Forget, Leave, Request, Welcome
from vivad.pool.requirements import require_sdk
from vivad.protocol.channel import Channel
from vivad.protocol.machine import stored_machine
from vivad.protocol.pool import KEEPER, KeeperConfig, Temporal, channel_of
from vivad.runner.runner import OutOfReach
from vivad.runs.runs import Runs
from vivad.sandbox.proxy import ProxyProcess
from vivad.store.store import Store
from vivad.system.background import Background
from vivad.system.component import component
from vivad.system.private import replace_privately

T = TypeVar("T")
MOST_MACHINES = 64
_NAME_BYTES = 64  # It is part of a socket's path.
_TO_JOIN, _TO_ANSWER = 60, 10  # seconds


class Pool(Struct):
    id: str
    on: bool = False
    temporal: Temporal = Temporal()
    machines: dict[str, str | None] = {}  # each with its own file for Temporal's key, if that lies elsewhere


@component
class Membership:
    store: Store
    home: Home
    background: Background
    channels: Channels
    proxy: ProxyProcess
    runs: Runs

    def __post_init__(self) -> None:
        self._file = self.home.pool / "pool.json"
        self.pool = _read(self._file)
        self.links: dict[str, Link] = {}
        self.changed: list[Callable[[Link], object]] = []
        self.preparing: dict[str, Execution] = {}  # by dispatch, until they are on record
        self.leaving: list[str] = []  # machines on which nothing more may begin
        self._keepers: dict[str, asyncio.Task[None]] = {}
        self._channels: dict[str, Channel[Any]] = {}
        self._ports: list[int] = []
        self._turn, self._news = asyncio.Lock(), asyncio.Event()

    def take_up(self) -> None:
        for name in self.pool.machines if self.pool.on else ():
            self._connect(name, self.pool.machines[name])

    async def reached(self, name: str) -> tuple[Link, Line]:
        """However long that takes."""
        while not ((link := self.links.get(name)) and link.line and not link.line.broken.done()):
            await self._news.wait()
        return link, link.line

    def machine_of(self, channel: Channel[Any]) -> str | None:
        return next((name for name, own in self._channels.items() if own is channel), None)

    def note_ports(self, ports: list[int]) -> None:
        """Those that Temporal has on this machine."""
        if ports != self._ports:
            self.proxy.forbid(ports)
            self._ports = ports

    async def start(self, temporal: Temporal) -> None:
        require_sdk()
        async with self._turn:
            config = KeeperConfig(self.pool.id, temporal)
            if temporal.address or self.channels.config(KEEPER) != config or KEEPER.name in self.channels.problems:
                await self.channels.start(KEEPER, config)
            if not self.pool.on or temporal != self.pool.temporal:
                self._save(replace(self.pool, on=True, temporal=temporal))
                await asyncio.gather(*map(self._disconnect, list(self.links)))
                self.take_up()

    async def stop(self) -> None:
        async with self._turn:
            if self.pool.on:
                self._save(replace(self.pool, on=False))
            await asyncio.gather(*map(self._disconnect, list(self.links)))
            await self.channels.stop(KEEPER)
            self.proxy.forbid([])
            self._ports = []

    async def add(self, name: str, key_file: str | None) -> None:
        stored_machine(str(self.home.path), name)
        async with self._turn:
            if not self.pool.on:
                raise VivaError("CONFLICT", "the pool is off", "Start it first: vivactl pool start")
            if len(self.pool.machines.keys() | {name}) > MOST_MACHINES or len(name.encode()) > _NAME_BYTES:
                message = f"a pool has {MOST_MACHINES} machines at most, with names of up to {_NAME_BYTES} bytes"
                raise VivaError("TOO_LARGE", message, "Remove one, or choose a shorter name.")
            await self._disconnect(name)
            link = self._connect(name, key_file)
            with suppress(TimeoutError):
                await asyncio.wait_for(link.news.wait(), _TO_JOIN)
            if link.line is None and name not in self.pool.machines:
                await self._disconnect(name)
            else:
                self._save(replace(self.pool, machines=self.pool.machines | {name: key_file}))
            if link.capacity is None:
                raise link.failure or VivaError("UNAVAILABLE", f"{name} does not answer", "Try again.")

    async def remove(self, name: str) -> None:
        """Its copies of worktrees stay, as they may hold the work of a run that was given up."""
        async with self._turn:
            self._save(replace(self.pool, machines={k: v for k, v in self.pool.machines.items() if k != name}))
            await self.inquire(name, Leave(), Done)
            await self._disconnect(name)

    async def inquire(self, name: str, request: Request, kind: type[T]) -> T | None:
        """None unless it answers soon."""
        if (link := self.links.get(name)) and link.line:
            with suppress(OutOfReach, VivaError, TimeoutError):
                return await asyncio.wait_for(link.line.ask(request, kind), _TO_ANSWER)
        return None

    def abandon(self, dispatch_id: str) -> None:
        """Its preparation will come to no launch."""
        if (execution := self.preparing.pop(dispatch_id, None)) and not self.background.stopping.is_set():
            self.tell(str(execution.machine), Forget([execution.id]))

    def tell(self, name: str, what: Forget | Allow) -> None:
        """If it is in reach. Otherwise the next connection finds what is to be forgotten."""

        async def send() -> None:
            if (link := self.links.get(name)) and link.line:
                try:
                    await link.line.ask(what, Done)
                except (OutOfReach, VivaError) as error:
                    structlog.get_logger().warning("pool.not_told", machine=name, cause=str(error))

        self.background.spawn(send())

    def _save(self, pool: Pool) -> None:
        self.home.pool.mkdir(0o700, exist_ok=True)
        replace_privately(self._file, msgspec.json.encode(pool))
        self.pool = pool

    def _connect(self, name: str, key_file: str | None) -> Link:
        self.home.channels.mkdir(0o700, exist_ok=True)
        claims = self.channels.open_socket(self._channels.setdefault(name, channel_of(name)))
        temporal = self.pool.temporal
        temporal = replace(temporal, program=None, key_file=temporal.key_file and (key_file or temporal.key_file))
        link = self.links[name] = Link(self.home, name, self.pool.id, temporal, claims, self._announce, self._leftovers)
        self._keepers[name] = self.background.spawn(self._keep(link))
        return link

    async def _keep(self, link: Link) -> None:
        with closing(await door_of_machine(link.door, partial(self._dial, link.name)).open()):
            await link.keep()

    async def _disconnect(self, name: str) -> None:
        if keeper := self._keepers.pop(name, None):
            keeper.cancel()
            await asyncio.wait([keeper])
            self.channels.close_socket(self._channels.pop(name))
            self._announce(self.links.pop(name))

    def _announce(self, link: Link) -> None:
        self._news.set()
        self._news.clear()
        for changed in self.changed:
            changed(link)

    async def _dial(self, machine: str, target: str) -> Stream:
        """A machine reaches Temporal, and the sockets of the runs that it has."""
        if ":" not in target:
            if (run := self.runs.live.get(target)) and run.execution.machine == machine:
                return await dial_socket(run.execution.socket)
        elif host := parse_host(self.pool.temporal.address or ""):
            return Stream(*await asyncio.open_connection(host.name, host.port))
        else:
            while True:  # The door gives up. A worker that waits out Temporal's start need not be started again.
                with suppress(OSError, IndexError):
                    return Stream(*await asyncio.open_connection("127.0.0.1", self._ports[0]))
                await asyncio.sleep(0.25)
        raise ConnectionRefusedError

    def _leftovers(self, link: Link, welcome: Welcome) -> Forget:
        kept = {each.id for each in self.preparing.values()}
        # After a restore from a backup, that machine has the only record of what began since.
        kept |= {id for id in welcome.begun if not (self.store[Execution].find_id(id) or self.store[Check].find_id(id))}
        jobs = [id for id in welcome.jobs if not (id in kept or self._is_wanted(id))]
        used = kept.union(welcome.jobs).difference(jobs)  # A reader's own worktree is named for its job.
        gone = [it for it in welcome.worktrees if Path(it).name not in used and not (self.home.path / it).exists()]
        return Forget(jobs, gone)

    def _is_wanted(self, id: str) -> bool:
        run, check = self.runs.live.get(id), self.store[Check].find_id(id)
        return bool((run and run.process.alive) or (check and check.result is None))


def _read(path: Path) -> Pool:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Pool)
    except FileNotFoundError:
        return Pool(random_id("", 12))
    except msgspec.DecodeError as error:
        raise VivaError("UNAVAILABLE", f"{path} is damaged: {error}", "Delete it, and start the pool anew.") from None
