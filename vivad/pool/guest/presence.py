"""This machine as a member of a pool: whose it is, what it can take, and its worker."""

import asyncio
import shutil
from contextlib import suppress

import msgspec
import psutil

from vivad import __version__
from vivad.channels.channels import Channels
from vivad.model.errors import VivaError
from vivad.model.home import Home
from vivad.model.language import english
from vivad.model.memory import parse_size
from vivad.model.settings import MAX_RUNNING, MIN_FREE, MIN_FREE_MEMORY, PAUSED
from vivad.policy.login_record import digests
from vivad.pool import messages
from vivad.pool.abilities import ability_of
from vivad.pool.files import JOINED, load
from vivad.pool.guest.lives import Lives
from vivad.pool.messages import HOLD, Capacity
from vivad.pool.requirements import require_sdk
from vivad.protocol.pool import KEEPER, WORKER, WorkerConfig
from vivad.protocol.ssh import UPGRADE, works_with
from vivad.runs.queue import Queue
from vivad.sandbox.spec import Sandboxes
from vivad.store.store import Store
from vivad.system.background import Background
from vivad.system.component import component
from vivad.system.private import replace_privately

_ALONE = 15.0  # seconds without a question from the first machine, after which the worker is ended


@component
class Presence:
    store: Store
    home: Home
    environ: dict[str, str]
    background: Background
    channels: Channels
    lives: Lives
    queue: Queue
    sandboxes: Sandboxes

    def __post_init__(self) -> None:
        self._news = asyncio.Event()
        self._problem: str | None = None
        self._slots_told = 0
        self._alone: asyncio.TimerHandle | None = None
        self._leader = self.home.guests / JOINED
        self._expect_question(_ALONE)

    def note_slots(self) -> None:
        if self._slots() != self._slots_told:
            self._tell()

    def greet(self, hello: messages.Hello) -> None:
        if not works_with(hello.version):
            message = f"its daemon is Viva {__version__}, and this one {hello.version}"
            raise VivaError("CONFLICT", message, UPGRADE)
        require_sdk()
        self._join(hello)
        for path in self.home.path.glob("pool-*.[cd]"):  # sshd removes no socket
            if str(path) not in (hello.claims, hello.door):
                path.unlink(missing_ok=True)
        self.lives.lead_to(hello.door)
        self._problem = None
        self._expect_question(_ALONE)
        self.background.spawn(self._start_worker(WorkerConfig(hello.temporal, hello.claims, hello.door)))

    async def leave(self) -> None:
        self._leader.unlink(missing_ok=True)
        self.lives.lead_to("")
        await self.channels.stop(WORKER)

    def _join(self, hello: messages.Hello) -> None:
        """A first machine stops and removes all that it does not know, so there is only one."""
        if (own := self.channels.config(KEEPER)) and own.pool == hello.pool:
            raise VivaError("INVALID", "this is the first machine itself", "That takes runs already, as `here`.")
        known = load(self._leader, tuple[str, str])
        if known and known[0] != hello.pool:
            hint = f"Remove it from that one. If that is gone for good, delete {self.home.guests} there."
            raise VivaError("CONFLICT", "Viva belongs to another pool", hint)
        if known and known[1] != hello.name and self.lives.door:
            raise VivaError("CONFLICT", f"Viva is already in this pool, as {known[1]}", "Use that name.")
        self.home.guests.mkdir(exist_ok=True)
        if known != (hello.pool, hello.name):
            replace_privately(self._leader, msgspec.json.encode([hello.pool, hello.name]))

    async def _start_worker(self, config: WorkerConfig) -> None:
        """A worker cannot come up before the first machine's Temporal has."""
        pause = 0.5
        while self.lives.door == config.door:
            try:
                await self.channels.start(WORKER, config)
                self._problem = None
                self._tell()
                return
            except (VivaError, OSError) as error:
                self._problem = english(f"its worker does not start: {error}")[:2000]
                self._tell()
            await asyncio.sleep(pause := min(pause * 2, 30))

    def _expect_question(self, within: float) -> None:
        if self._alone:
            self._alone.cancel()
        self._alone = asyncio.get_running_loop().call_later(within, self._end_worker)

    def _end_worker(self) -> None:
        self.lives.lead_to("")
        self.background.spawn(self.channels.stop(WORKER))

    def _tell(self) -> None:
        self._news.set()
        self._news.clear()

    async def watch(self, known: Capacity | None) -> Capacity:
        if not self.lives.door:
            raise VivaError("UNAVAILABLE", "it has not heard from this machine for a while", "")
        self._expect_question(HOLD + 4 * _ALONE)
        if known and (known.slots, known.problem) == (self._slots(), self._why_unfit()):
            with suppress(TimeoutError):
                await asyncio.wait_for(self._news.wait(), HOLD)
        runnable, platform = dict(self.lives.catalogs.current().runnable), self.sandboxes.platform
        engines = await asyncio.to_thread(
            lambda: {id: it for id, pair in runnable.items() if (it := ability_of(*pair, self.environ, platform))}
        )
        no_sandbox = " ".join(await self.sandboxes.problem() or ()) or None
        memory = psutil.virtual_memory()
        room = memory.available - parse_size(self.store.settings[MIN_FREE_MEMORY], memory.total)
        room += sum(usage.now for usage in self.lives.usage.values())
        self._slots_told = self._slots()
        return Capacity(self._slots_told, room, self.sandboxes.name, engines, no_sandbox, self._why_unfit())

    async def login_of(self, engine: str) -> messages.Digests:
        fitting = self.lives.catalogs.current().runnable.get(engine)
        return messages.Digests(await asyncio.to_thread(digests, *fitting, self.environ) if fitting else {})

    def _why_unfit(self) -> str | None:
        full = shutil.disk_usage(self.home.path).free < self.store.settings[MIN_FREE] << 20
        return self._problem or (english("its disk is nearly full") if full else None)

    def _slots(self) -> int:
        own = len(self.queue.active_on(None)) + self.queue.other_work - self.lives.slots_taken
        return 0 if self.store.settings[PAUSED] else max(self.store.settings[MAX_RUNNING] - own, 0)
