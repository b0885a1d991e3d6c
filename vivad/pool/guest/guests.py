"""Answers the first machine of the pool that this one has joined. Every request is safe to repeat."""

import asyncio
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from viva_proxy.hosts import parse_list
from vivad import __version__
from vivad.git.layout import remove_tree
from vivad.model.errors import VivaError
from vivad.model.home import Home
from vivad.pool import messages
from vivad.pool.files import load
from vivad.pool.guest.copies import Copies
from vivad.pool.guest.job import INTENT, ORDER, Job
from vivad.pool.guest.lives import Lives
from vivad.pool.guest.presence import Presence
from vivad.pool.messages import HOLD, Agent, Done, Order, Prepared, Progress, Welcome
from vivad.runner.memory import Ceiling
from vivad.runs.secrets import forms_to_strike
from vivad.sandbox.spec import Sandboxes
from vivad.store.store import Store
from vivad.system.background import Background
from vivad.system.component import component

_PATIENCE = 300  # seconds for which a run's `vivactl` waits out a cut link
_PAUSE = 0.03  # seconds, so that a talkative run's output goes in few messages


@component
class Guests:
    store: Store
    home: Home
    background: Background
    copies: Copies
    lives: Lives
    presence: Presence
    sandboxes: Sandboxes

    def __post_init__(self) -> None:
        self._jobs: dict[str, Job] = {}
        self._preparing: dict[str, asyncio.Task[Prepared]] = {}
        self._runs = self.home.guests / "runs"

    def take_up(self) -> None:
        """Only what has begun: the limits of a run hold while no first machine asks after it."""
        for path in self._runs.glob(f"*/{ORDER}"):
            with suppress(msgspec.DecodeError):
                if order := load(path, Order):
                    job = self._jobs[order.id] = Job(order)
                    self.copies.note(order)
                    self._set_ceiling(order)
                    if job.intent and not job.report:
                        job.life = self.background.spawn(self.lives.see_out(job))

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
                self.presence.greet(request)
                jobs = [path.name for path in self._runs.glob("*")]
                begun = [id for id, job in self._jobs.items() if job.intent]
                return Welcome(str(self.home.guests), jobs, self.copies.worktrees(), begun)
            case messages.Watch(known):
                return await self.presence.watch(known)
            case messages.LookAtLogin(engine):
                return await self.presence.login_of(engine)
            case messages.LookForPaths(paths):
                return messages.Lacking(await asyncio.to_thread(self._lacking, paths))
            case messages.Prepare(order):
                return await self._prepare(order)
            case messages.Follow():
                return await self._follow(request)
            case messages.Put(pieces):
                await asyncio.to_thread(_write, pieces)
            case messages.Forget():
                await self._clear_away(request)
            case messages.Allow(subjects, hosts):
                for subject in subjects:
                    self.sandboxes.fences.proxy.allow(subject, parse_list(hosts))
            case messages.Leave():
                await self.presence.leave()
        return Done()

    async def _prepare(self, order: Order) -> Prepared:
        if order.id in self._jobs:
            return Prepared("ready")
        if order.id not in self._preparing:  # It is one task from its first step, so that no `Forget` can miss it.
            self._preparing[order.id] = asyncio.create_task(self._make_ready(order))
        done, _ = await asyncio.wait([preparing := self._preparing[order.id]], timeout=HOLD)
        if not done or preparing.cancelled():
            return Prepared("pending")
        self._preparing.pop(order.id, None)
        return preparing.result()

    async def _make_ready(self, order: Order) -> Prepared:
        execution, options = order.execution, order.execution.options
        execution.files.mkdir(parents=True, exist_ok=True)
        if not await self.copies.has_commits(order):
            return Prepared("lacks_commits")
        if isinstance(order.work, Agent):
            self.lives.engine_for(order)
        values = self.copies.values_for(order, options.pass_env)
        asked = {name: getattr(options, name) for name in ("allow_read", "allow_write", "allow_socket")}
        opened = {name: self._present(paths) for name, paths in asked.items()}
        order.lacking = self._lacking([path for paths in asked.values() for path in paths])
        passed = self.sandboxes.passed_values.keep(order.id, list(values), values)
        execution.spec = replace(execution.spec.with_options(**opened), passed=passed)
        execution.variables = execution.variables | {"VIVA_PATIENCE": str(_PATIENCE)}
        self._set_ceiling(order)
        await self._await_other_writers(order)
        await self.copies.prepare(order)
        job = Job(order)
        await asyncio.to_thread(job.save, ORDER, order)
        self._jobs[order.id] = job
        return Prepared("ready")

    async def _await_other_writers(self, order: Order) -> None:
        """The first machine lets one write at a time, but knows no run that is newer than its restored backup."""
        own = {each.worktree for each in order.execution.checkouts if order.execution.writes}
        for other in list(self.copies.writers.values()):
            job = self._jobs.get(other.id)
            if job and job.intent and own.intersection(each.worktree for each in other.execution.checkouts):
                if job.life:
                    await asyncio.wait([job.life])
                self.copies.writers.pop(other.id, None)

    def _set_ceiling(self, order: Order) -> None:
        self.lives.memory_watch.ceilings[self._runs / order.id] = Ceiling(order.limits.memory, order.limits.processes)

    def _lacking(self, paths: list[str]) -> list[str]:
        return [path for path in paths if not self._present([path])]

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
        if follow.limits and follow.limits != job.order.limits:
            job.hold_to(follow.limits)
            self._set_ceiling(job.order)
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

    async def _clear_away(self, gone: messages.Forget) -> None:
        for id in gone.jobs if gone.received else ():
            self.copies.note_arrival(id)
        await asyncio.gather(*map(self._forget, gone.jobs))
        for name in set(gone.worktrees).intersection(self.copies.worktrees()) if gone.worktrees else ():
            await self.copies.remove(name)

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
        self.lives.memory_watch.ceilings.pop(folder, None)
        self.sandboxes.passed_values.drop(folder.name)
        await asyncio.to_thread(remove_tree, folder)


def _write(pieces: list[messages.Piece]) -> None:
    for piece in pieces:
        (path := Path(piece.path)).parent.mkdir(parents=True, exist_ok=True)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o700 if piece.executable else 0o600), "wb") as file:
            file.seek(piece.offset)
            file.write(piece.data)
            file.flush()
            os.fsync(file.fileno())  # A job outlasts a power cut, and must not then start on an empty prompt.
