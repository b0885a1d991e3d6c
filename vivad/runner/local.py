"""Runs on this machine, under the supervisor."""

import asyncio
import shlex
import sys
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import structlog

import viva_supervisor
from viva_supervisor import Identity, Job, Rule, Supervisor, boot_id
from viva_supervisor.claim import read_claim
from vivad.agents.catalog.records import Engine
from vivad.agents.workers.invocation import invoke
from vivad.agents.workers.keychain import show_as_empty
from vivad.agents.workers.keys import secret_values
from vivad.agents.workers.order import Order
from vivad.agents.workers.service import connect
from vivad.git.leftovers import clear_leftovers
from vivad.model.allowed import RECORD
from vivad.model.check import Check
from vivad.model.errors import VivaError
from vivad.model.execution import Execution, Handle
from vivad.model.home import Home
from vivad.model.language import english
from vivad.model.places import Worktree
from vivad.model.settings import OUTPUT_LIMIT
from vivad.model.work import Output
from vivad.runner.evidence import gather_output
from vivad.runner.runner import Begun, Gathered, Launch, Process, Start, Workplace, workplace_of
from vivad.runner.shell_step import ShellResult, ShellSteps
from vivad.sandbox.fences import Needs
from vivad.sandbox.reach import new_address
from vivad.sandbox.spec import Sandboxes, SandboxSpec
from vivad.store.store import Store
from vivad.system.component import component


@component
class LocalRunner:
    store: Store
    home: Home
    environ: dict[str, str]
    supervisor: Supervisor
    sandboxes: Sandboxes
    shell_steps: ShellSteps

    starts_at_once = True

    def sandbox(self) -> str:
        return self.sandboxes.name

    def why_closed(self) -> str | None:
        return None

    def unstarted(self) -> Handle:
        return Handle(boot_id())  # A claim may be lost with the power.

    async def prepare(self, launch: Launch) -> Start:
        execution, worker, place = launch.execution, launch.worker, workplace_of(launch.execution)
        engine, needs = await self._connected(launch, place)
        order = Order(
            worker=worker,
            engine=engine,
            mode=place.location.mode,
            sandboxed=place.sandboxed,
            cwd=place.location.cwd,
            prompt_file=launch.prompt,
            state=self.home.members / execution.member_id / worker.name,
            files=place.files,
            logins=self.home.logins,
            environ=self.environ,
            resume=launch.resume,
            interactive=place.options.interactive,
            mcp=[str(_write_vivactl(execution)), "mcp"],
            skills=launch.skills,
            max_cost=launch.max_cost if execution.accounting.priced_by == "cli" else None,
            platform=self.sandboxes.platform,
        )
        invocation = await asyncio.to_thread(invoke, order) if worker.folders else invoke(order)
        self.store.secrets.keep(invocation.secrets)
        if place.sandboxed and order.platform.macos:
            show_as_empty(place.files)
        #: $VIVA_BRIEF: In a run, the file with its brief: role, task, place, earlier results, knowledge and grant.
        #: $VIVA_SOCKET: In a run, its own socket. `vivactl` is on its `PATH`, and speaks as that execution.
        place.variables |= invocation.env | {"VIVA_BRIEF": str(launch.brief), "VIVA_SOCKET": str(execution.socket)}
        rules = [Rule(path, "read") for path in launch.readable] + invocation.rules
        spec = await self._confine(
            place, program=Path(invocation.argv[0]), extra_rules=rules, first_on_path=place.files, needs=needs
        )
        (execution.folder / RECORD).write_bytes(msgspec.json.encode(spec.view()))
        own = self.store.settings[OUTPUT_LIMIT] << 20
        job = spec.job(execution.folder, invocation.argv, invocation.stdin, min(launch.output_limit or own, own))
        return partial(self._start, launch, job)

    def recover(self, execution: Execution) -> Begun | None:
        known = execution.handle
        identity = Identity(known.pid, known.start or "", known.boot) if known and known.pid else None
        process = self.supervisor.adopt(execution.folder, identity) if identity or execution.folder.exists() else None
        return begun(process) if process else None

    async def gather(self, execution: Execution, worktrees: list[Worktree]) -> list[Gathered]:
        return [await gather_output(execution, each, worktrees, self.store.secrets) for each in execution.checkouts]

    async def start_check(self, check: Check, place: Workplace) -> Process:
        command, folder = check.command, Path(place.location.path).resolve() / place.location.dir
        if folder.resolve() != folder:  # It would test another folder, and `cd ..` would miss the top.
            said = english(f"The check was not run: {place.location.dir} has become a link.")
            command = f"echo {shlex.quote(said)}; exit 1"
        return await self.shell_steps.start(check.folder, command, await self._confine(place))

    def recover_check(self, check: Check) -> Process | None:
        return self.shell_steps.recover(check.folder)

    async def see_check_out(
        self, check: Check, process: Process, timeout: float, left: float, memory: str | None
    ) -> ShellResult:
        return await self.shell_steps.see_out(process, check.folder, timeout, left, memory)

    async def clear_after_check(self, evidence: list[Output]) -> None:
        for each in evidence:
            try:
                await clear_leftovers(Path(each.repository), Path(each.worktree), each.branch, each.head)
            except (VivaError, OSError) as error:
                structlog.get_logger().warning("leftovers.not_cleared", worktree=each.worktree, cause=str(error))

    async def _start(self, launch: Launch, job: Job) -> Begun:
        return begun(self.supervisor.launch(job))

    async def _connected(self, launch: Launch, place: Workplace) -> tuple[Engine, Needs]:
        """The engine as the run gets it, and what it must reach."""
        worker, engine = launch.worker, launch.engine
        if not place.sandboxed or self.sandboxes.fences.choice(place.checkouts, place.options) == "host":
            return engine, Needs()
        address = new_address(self.sandboxes.platform)
        ask = partial(connect, worker, engine, self.environ, address.url)
        engine, service = await asyncio.to_thread(ask) if worker.folders else ask()
        self.store.secrets.keep(secret_values(launch.engine, self.environ))
        return engine, Needs(service, address)

    async def _confine(self, place: Workplace, **more: Any) -> SandboxSpec:
        return await self.sandboxes.spec_for(
            place.location,
            place.checkouts,
            place.options,
            files=place.files,
            sandboxed=place.sandboxed,
            passed=place.passed,
            variables=place.variables,
            **more,
        )


def begun(process: viva_supervisor.Process) -> Begun:
    pid, start, boot = process.identity
    return Handle(boot, pid, start), process


def has_run(folder: Path) -> bool:
    return read_claim(folder) is not None


def _write_vivactl(execution: Execution) -> Path:
    """The run's own `vivactl`, which finds its socket whatever becomes of the environment."""
    path = execution.files / "vivactl"
    socket, python = shlex.quote(str(execution.socket)), shlex.quote(sys.executable)
    path.write_text(f'#!/bin/sh\nVIVA_SOCKET={socket} exec {python} -EP -m vivactl "$@"\n', "utf-8")
    path.chmod(0o755)
    return path
