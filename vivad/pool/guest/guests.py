"""Answers the first machine of the pool that this one has joined. Every request is safe to repeat."""

import asyncio
import os
import shutil
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import msgspec
import psutil
from msgspec import Struct
from msgspec.structs import replace

from viva_proxy.hosts import parse_list
from vivad import __version__
from vivad.channels.channels import Channels
from vivad.git.layout import remove_tree
from vivad.model.errors import VivaError
from vivad.model.home import Home
from vivad.model.memory import parse_size
from vivad.model.settings import MAX_RUNNING, MIN_FREE, MIN_FREE_MEMORY, PAUSED
from vivad.pool import messages
from vivad.pool.abilities import ability_of
from vivad.pool.files import JOINED, load
from vivad.pool.guest.copies import Copies
from vivad.pool.guest.job import INTENT, ORDER, Job
from vivad.pool.guest.lives import Lives
from vivad.pool.messages import HOLD, Agent, Capacity, Done, Order, Prepared, Progress, Welcome
from vivad.pool.requirements import NO_SDK
from vivad.protocol.pool import KEEPER, WORKER, WorkerConfig
from vivad.runs.queue import Queue
from vivad.runs.secrets import forms_to_strike
from vivad.sandbox.spec import Sandboxes
from vivad.store.store import Store
from vivad.system.background import Background
from vivad.system.component import component
from vivad.system.private import replace_privately

_ALONE = 15.0  # seconds without a question from the first machine, after which the worker is ended
_PATIENCE = 300  # seconds for which a run's `vivactl` waits out a cut link
_PAUSE = 0.03  # seconds, so that a talkative run's output goes in few messages


@component
class Guests:
    store: Store
    home: Home
    environ: dict[str, str]
    background: Background
    channels: Channels
    copies: Copies
    lives: Lives
    queue: Queue
    sandboxes: Sandboxes

    def __post_init__(self) -> None:
        self._jobs: dict[str, Job] = {}
        self._preparing: dict[str, asyncio.Task[None]] = {}
        self._news = asyncio.Event()
        self._problem: str | None = None
        self._slots_told = 0
        self._alone: asyncio.TimerHandle | None = None
        self._runs, self._leader = self.home.guests / "runs", self.home.guests / JOINED

    def take_up(self) -> None:
        """Only what has begun: the limits of a run hold while no first machine asks after it."""
        for path in self._runs.glob(f"*/{ORDER}"):
            with suppress(msgspec.DecodeError):
                if order := load(path, Order):
                    job = self._jobs[order.id] = Job(order)
                    self.copies.note(order)
                    if job.intent and not job.report:
                        job.life = self.background.spawn(self.lives.see_out(job))
        self._expect_question(_ALONE)

    def note_slots(self) -> None:
        if self._slots() != self._slots_told:
            self._tell()

    async def answer(self, given: dict[str, Any]) -> dict[str, Any]:
        try:
            request: messages.AnyRequest = msgspec.convert(given, messages.AnyRequest)
        except msgspec.ValidationError as error:
            hint = "Install the same Viva on both, and restart both daemons."
            raise VivaError("INVALID", f"its Viva {__version__} does not understand this one: {error}", hint) from None
        reply: dict[str, Any] = msgspec.to_builtins(await self._answer(request))
        return reply

    async def _answer(self, request: messages.AnyRequest) -> Struct:
        match request:
            case messages.Hello():
                return self._hello(request)
            case messages.Watch(known):
                return await self._watch(known)
            case messages.Prepare(order):
                return await self._prepare(order)
            case messages.Follow():
                return await self._follow(request)
            case messages.Put(pieces):
                await asyncio.to_thread(_write, pieces)
            case messages.Forget(jobs, worktrees):
                await asyncio.gather(*map(self._forget, jobs))
                for name in set(worktrees).intersection(self.copies.worktrees()) if worktrees else ():
                    await self.copies.remove(name)
            case messages.Allow(subjects, hosts):
                for subject in subjects:
                    self.sandboxes.fences.proxy.allow(subject, parse_list(hosts))
            case messages.Leave():
                self._leader.unlink(missing_ok=True)
                self.lives.lead_to("")
                await self.channels.stop(WORKER)
        return Done()

    def _hello(self, hello: messages.Hello) -> Welcome:
        if hello.version.split(".")[:2] != __version__.split(".")[:2]:
            message = f"its daemon is Viva {__version__}, and this one {hello.version}"
            raise VivaError("CONFLICT", message, "Upgrade the older one.")
        if not find_spec("temporalio"):
            raise NO_SDK
        self._join(hello)
        for path in self.home.path.glob("pool-*.[cd]"):  # sshd removes no socket
            if str(path) not in (hello.claims, hello.door):
                path.unlink(missing_ok=True)
        self.lives.lead_to(hello.door)
        self._problem = None
        self._expect_question(_ALONE)
        self.background.spawn(self._start_worker(WorkerConfig(hello.temporal, hello.claims, hello.door)))
        return Welcome(str(self.home.guests), os.listdir(self._runs), self.copies.worktrees())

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
        self._runs.mkdir(parents=True, exist_ok=True)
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
                self._problem = f"its worker does not start: {error}"[:2000]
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

    async def _watch(self, known: Capacity | None) -> Capacity:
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

    def _why_unfit(self) -> str | None:
        full = shutil.disk_usage(self.home.path).free < self.store.settings[MIN_FREE] << 20
        return self._problem or ("its disk is nearly full" if full else None)

    def _slots(self) -> int:
        own = len(self.queue.active_on(None)) + self.queue.other_work - self.lives.slots_taken
        return 0 if self.store.settings[PAUSED] else max(self.store.settings[MAX_RUNNING] - own, 0)

    async def _prepare(self, order: Order) -> Prepared:
        if order.id in self._jobs:
            return Prepared("ready")
        if order.id not in self._preparing:
            order.execution.files.mkdir(parents=True, exist_ok=True)
            if not await self.copies.has_commits(order):
                return Prepared("lacks_commits")
            if order.id not in self._preparing:
                self._preparing[order.id] = asyncio.create_task(self._make_ready(order))
        done, _ = await asyncio.wait([preparing := self._preparing[order.id]], timeout=HOLD)
        if not done or preparing.cancelled():
            return Prepared("pending")
        self._preparing.pop(order.id, None)
        preparing.result()
        return Prepared("ready")

    async def _make_ready(self, order: Order) -> None:
        execution, options = order.execution, order.execution.options
        if isinstance(order.work, Agent):
            self.lives.engine_for(order)
        values = self.copies.values_for(order, options.pass_env)
        opened = {name: self._present(getattr(options, name)) for name in ("allow_read", "allow_write", "allow_socket")}
        passed = self.sandboxes.passed_values.keep(order.id, list(values), values)
        execution.spec = replace(execution.spec.with_options(**opened), passed=passed)
        execution.variables = execution.variables | {"VIVA_PATIENCE": str(_PATIENCE)}
        await self.copies.prepare(order)
        job = Job(order)
        await asyncio.to_thread(job.save, ORDER, order)
        self._jobs[order.id] = job

    def _present(self, paths: list[str]) -> list[str]:
        """Of the paths that the owner has opened, those that this machine has too."""
        found = (Path(path).resolve() for path in paths if os.path.exists(path))
        return [str(path) for path in found if not path.is_relative_to(self.home.path)]

    async def _follow(self, follow: messages.Follow) -> Progress:
        if (job := self._jobs.get(follow.id)) is None:
            return Progress(known=False)
        job.waited = follow.waited
        if job.intent and job.waited > job.intent.waited + 1:
            job.intent.waited = job.waited
            with suppress(OSError):
                job.save(INTENT, job.intent)
        job.asked.set()
        if follow.stop is not None:
            self._stop(job, follow.stop)
        if not (job.life or job.report):
            job.life = self.background.spawn(self.lives.see_out(job))
        output, last = job.output(follow.offset, forms_to_strike(self.store.secrets))
        if not (output or last):
            with suppress(TimeoutError):
                await asyncio.wait_for(job.news.wait(), HOLD)
            await asyncio.sleep(0 if job.report else _PAUSE)
            output, last = job.output(follow.offset, forms_to_strike(self.store.secrets))
        return Progress(True, output, job.report if last else None, time.time())

    def _stop(self, job: Job, grace: float) -> None:
        if job.grace is None or grace < job.grace:
            job.grace = grace
            if job.process:
                self.background.spawn(job.process.stop(grace))

    async def _forget(self, id: str) -> None:
        if preparing := self._preparing.pop(id, None):
            preparing.cancel()
            await asyncio.gather(preparing, return_exceptions=True)
        if (job := self._jobs.get(id)) and job.life:
            self._stop(job, 2)
            await asyncio.wait([job.life])
        self._jobs.pop(id, None)
        self.copies.writers.pop(id, None)
        folder = self._runs / Path(id).name
        for setup in folder.glob("setup-*/setup") if job is None else ():  # An earlier daemon may have begun it.
            if process := self.lives.runner.shell_steps.recover(setup):
                await process.stop(2)
        self.sandboxes.passed_values.drop(folder.name)
        await asyncio.to_thread(remove_tree, folder)


def _write(pieces: list[messages.Piece]) -> None:
    for piece in pieces:
        (path := Path(piece.path)).parent.mkdir(parents=True, exist_ok=True)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o700 if piece.executable else 0o600), "wb") as file:
            file.seek(piece.offset)
            file.write(piece.data)
