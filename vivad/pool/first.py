"""The pool as the owner commands and sees it, on its first machine."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from viva_proxy.hosts import Host, parse_host
from viva_supervisor.platform import Platform
from vivad.agents.catalog.files import Catalogs
from vivad.channels.channels import Channels
from vivad.model.errors import VivaError
from vivad.model.execution import Execution
from vivad.model.home import Home
from vivad.model.language import english
from vivad.model.settings import MAX_RUNNING
from vivad.model.where import HERE
from vivad.pool.abilities import ability_of
from vivad.pool.files import JOINED, load
from vivad.pool.link import Link
from vivad.pool.members import Membership
from vivad.pool.messages import Allow, Digests, Forget, LookAtLogin
from vivad.pool.offers import Offers
from vivad.pool.orders import copy_of
from vivad.pool.remote import RemoteProcess
from vivad.pool.requirements import find_temporal
from vivad.protocol.events import EventData, ExecutionInReach, ExecutionOutOfReach, WorktreeRemoved
from vivad.protocol.pool import KEEPER, PooledMachine, PoolView, Start, Temporal
from vivad.protocol.setup import Finding
from vivad.runs.queue import Queue
from vivad.runs.run import Run
from vivad.runs.runs import Runs
from vivad.runs.watchdog import Watchdog
from vivad.store.store import Store
from vivad.system.component import component


@component
class FirstMachine:
    store: Store
    home: Home
    environ: dict[str, str]
    catalogs: Catalogs
    channels: Channels
    membership: Membership
    offers: Offers
    queue: Queue
    runs: Runs
    watchdog: Watchdog
    checks: dict[str, RemoteProcess]
    platform: Platform

    def temporal_for(self, args: Start) -> Temporal:
        """Its paths are absolute. With no option, it is the one that was last used."""
        last, secured = self.membership.pool.temporal, bool(args.tls or args.ca_file or args.key_file)
        if args.address is None:
            if secured or args.namespace:
                raise VivaError("USAGE", "those options are for a Temporal of your own", "Give its --address too.")
            if last.address and not args.temporal:
                return last
            known = last.program if last.program and Path(last.program).exists() else None
            return Temporal(find_temporal(args.temporal or known, [args.path, self.environ.get("PATH", "")]))
        if args.temporal or not ((host := parse_host(args.address)) and host.port):
            hint = "Give --address HOST:PORT, or else --temporal FILE."
            raise VivaError("USAGE", "that names no one Temporal to use", hint)
        try:
            authority = Path(args.ca_file).read_text("utf-8-sig") if args.ca_file else None
        except (OSError, UnicodeError) as error:
            raise VivaError("INVALID", f"--ca-file cannot be read: {error}", "Name a PEM file.") from None
        if authority and "PRIVATE KEY" in authority:  # It is sent to each machine.
            raise VivaError("INVALID", f"{args.ca_file} holds a private key", "Name a file with certificates alone.")
        return Temporal(None, str(host), args.namespace or "default", secured, authority, args.key_file)

    @asynccontextmanager
    async def cleared(self, machines: list[str], force: bool) -> AsyncIterator[None]:
        """While they leave: nothing is under way on them, and the slots that this frees take no other run."""
        self.membership.leaving += machines
        try:
            await self._clear(machines, force)
            yield
        finally:
            for name in machines:
                self.membership.leaving.remove(name)
            self.queue.wake()

    async def _clear(self, machines: list[str], force: bool) -> None:
        runs = [run for run in self.runs.live.values() if run.execution.machine in machines]
        checks = [it for it in self.checks.values() if it.job.execution.machine in machines]
        if (runs or checks) and not force:
            first = runs[0].execution if runs else checks[0].job.execution
            hint = english("Wait for it, or stop it. With --force it is stopped, or given up if it is out of reach.")
            raise VivaError("CONFLICT", english(f"{first.id} is still at work on {first.machine}"), hint)
        with self.store.transaction():
            for run in runs:
                self.runs.stop(run, detail=english(f"It was stopped as {run.execution.machine} left the pool."))
        await self.store.until(lambda: all(it.execution.settled or it.execution.silent_since for it in runs), 30)
        for process in (*(run.process for run in runs), *checks):
            if isinstance(process, RemoteProcess):
                process.give_up()
        await self.store.until(lambda: all(it.execution.settled for it in runs), 30)

    def give_up(self, execution: Execution) -> str:
        """In the open transaction. It answers the machine."""
        machine, run = execution.machine, self.runs.live.get(execution.id)
        checks = [it for it in self.checks.values() if it.job.execution.id == execution.id]
        link = self.membership.links.get(machine or "")
        if not (machine and (run or checks)) or (link and link.line):
            hint = english(f"To end a run that is in reach: vivactl stop {execution.id}")
            message = english(f"{execution.id} is not at work on a machine that is out of reach")
            raise VivaError("CONFLICT", message, hint)
        if run:
            self.runs.stop(run, detail=english(f"It was given up while {machine} was out of reach."))
        for process in (run and run.process, *checks):
            if isinstance(process, RemoteProcess):
                self.store.after_commit(process.give_up)
        return machine

    def hear(self, link: Link) -> None:
        if stale := [run for run in self.runs.live.values() if self._is_stale(run)]:
            self.store.persist_soon(partial(self._note_reach, stale))
        self.queue.wake()

    def watch(self, run: Run) -> None:
        self.membership.preparing.pop(run.execution.dispatch_id, None)
        if self._is_stale(run):
            self.store.persist_soon(partial(self._note_reach, [run]))

    def pass_on_limits(self) -> None:
        for run in self.runs.live.values():
            if isinstance(run.process, RemoteProcess):
                run.process.ask_anew()

    async def login_digests(self, machine: str, engine: str) -> dict[str, str] | None:
        told = await self.membership.inquire(machine, LookAtLogin(engine), Digests)
        return told.by_kind if told else None

    def follow_removal(self, event: EventData) -> None:
        if isinstance(event, WorktreeRemoved) and Path(event.path).is_relative_to(self.home.path):
            gone = Forget(worktrees=[str(Path(event.path).relative_to(self.home.path))])
            for name in self.membership.links:
                self.store.after_commit(partial(self.membership.tell, name, gone))

    def allow(self, subject: str, hosts: list[Host]) -> None:
        for name, link in self.membership.links.items():
            self.membership.tell(name, Allow([subject, copy_of(link.root, subject)], list(map(str, hosts))))

    async def view(self) -> PoolView:
        pool, down = self.membership.pool, self.channels.problems.get(KEEPER.name)
        runnable = dict(self.catalogs.current().runnable)
        own = await asyncio.to_thread(
            lambda: {id: ability_of(*pair, self.environ, self.platform) for id, pair in runnable.items()}
        )
        here = PooledMachine(HERE, "ready", running=len(self.queue.active_on(None)))
        here.slots, here.engines = (
            self.store.settings[MAX_RUNNING],
            [id for id, it in own.items() if it and it.logged_in],
        )
        temporal = (pool.temporal.address or "embedded") if pool.on else None
        machines = [here, *map(self._machine, pool.machines)]
        _, joined_as = load(self.home.guests / JOINED, tuple[str, str]) or (None, None)
        return PoolView(pool.on, temporal, down.problem if down else None, len(self.offers), machines, joined_as)

    def findings(self) -> Iterator[Finding]:
        for name, link in self.membership.links.items():
            it = self._machine(name)
            if link.failure:
                yield Finding("pool", "warning", link.failure.message, link.failure.hint)
            elif it.problem:
                yield Finding("pool", "problem", f"{name}: {it.problem}", f"See `vivactl --machine {name} doctor`.")
            elif it.state == "ready":
                yield Finding("pool", "ok", f"{name}: {it.slots} at once, of {', '.join(it.engines)}")

    def _machine(self, name: str) -> PooledMachine:
        running = sum(run.execution.machine == name for run in self.runs.live.values())
        if (link := self.membership.links.get(name)) is None:
            return PooledMachine(name, "off", running=running)
        if link.line is None or (capacity := link.capacity) is None:
            problem = link.failure.message if link.failure else None
            return PooledMachine(name, "out_of_reach" if problem else "connecting", link.since, problem, running)
        problem = capacity.problem or capacity.no_sandbox
        engines = [id for id, it in capacity.engines.items() if it.logged_in]
        return PooledMachine(
            name, "unfit" if problem else "ready", link.since, problem, running, capacity.slots, engines
        )

    def _silence(self, machine: str) -> tuple[str, str] | None:
        """Since when, and why."""
        if link := self.membership.links.get(machine):
            return (link.since, link.failure.message) if link.failure else None
        return self.membership.background.started_at, f"{machine} is not in the pool"

    def _is_stale(self, run: Run) -> bool:
        execution = run.execution
        if not execution.machine or execution.settled:
            return False
        link = self.membership.links.get(execution.machine)
        connecting = link and not (link.line or link.failure)
        return not connecting and bool(execution.silent_since) != bool(self._silence(execution.machine))

    def _note_reach(self, runs: list[Run]) -> None:
        for execution in (run.execution for run in runs if self._is_stale(run)):
            silence = self._silence(str(execution.machine))
            self.runs.update(execution, silent_since=silence[0] if silence else None)
            self.store.journal.append(ExecutionOutOfReach(silence[1]) if silence else ExecutionInReach(), execution)
        self.store.after_commit(self.watchdog.reconsider)
