"""One small call through an engine's own CLI, confined as a read-only run is. It waits for no queue and no hold."""

import asyncio
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from viva_supervisor import OUTPUT, Job, Supervisor
from vivad.agents import events
from vivad.agents.catalog.records import Engine, Worker
from vivad.agents.outcome import Outcome
from vivad.agents.readers import READERS
from vivad.agents.stream import Stream
from vivad.agents.tariffs import Tariffs
from vivad.agents.workers.home import login_uses
from vivad.agents.workers.invocation import check, invoke
from vivad.agents.workers.logins import reclaim, settle
from vivad.agents.workers.order import Order, cli_home
from vivad.agents.workers.service import connect
from vivad.model.errors import VivaError
from vivad.model.home import Home
from vivad.model.options import RunOptions
from vivad.model.redaction import redact
from vivad.model.settings import SANDBOX
from vivad.model.work import WorkLocation
from vivad.protocol.engine import EngineTrial
from vivad.sandbox.fences import Needs
from vivad.sandbox.reach import new_address
from vivad.sandbox.spec import Sandboxes
from vivad.store.store import Store
from vivad.system.component import component

TIME_LIMIT = 90
MOST_RETRIES = 3
_PROMPT = "Reply with the one word OK, and use no tool."


@component
class EngineTrials:
    store: Store
    home: Home
    environ: dict[str, str]
    sandboxes: Sandboxes
    supervisor: Supervisor
    tariffs: Tariffs

    async def try_out(self, engine: Engine, worker: Worker) -> EngineTrial:
        if worker.prompt != "brief":
            raise VivaError("INVALID", f"engine {engine.id} has no model", "See `vivactl catalog engines`.")
        check(worker, engine, "read_only", self.store.settings[SANDBOX], self.environ)
        self.home.scratch.mkdir(exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix="engine-", dir=self.home.scratch))
        try:
            job = await self._job(engine, worker, folder)
            outcome = await self._see_out(job, Stream(worker.reader, folder / OUTPUT, None, self.store.secrets))
            served = _served(worker, folder / OUTPUT)
        finally:
            await asyncio.to_thread(_clear, folder)
        model = served and redact(served, self.store.secrets)[:200]
        asked, reason = self.tariffs.of(engine, worker).model, outcome.failure_reason
        answer = None if reason else (outcome.summary or "")[:200]
        return EngineTrial(engine.id, not reason, model or asked, bool(model), answer, reason, outcome.detail)

    async def _job(self, engine: Engine, worker: Worker, folder: Path) -> Job:
        sandboxed, options, needs = self.store.settings[SANDBOX], RunOptions(), Needs()
        files, work = folder / "files", folder / "work"
        for each in (files, work):
            each.mkdir()
        (files / "prompt").write_text(_PROMPT)
        if sandboxed and self.sandboxes.fences.choice([], options) != "host":
            address = new_address(self.sandboxes.platform)
            engine, service = await asyncio.to_thread(connect, worker, engine, self.environ, address.url)
            needs = Needs(service, address)
        order = Order(
            worker=worker,
            engine=engine,
            mode="read_only",
            sandboxed=sandboxed,
            cwd=work,
            prompt_file=files / "prompt",
            state=folder / "state",
            files=files,
            logins=self.home.logins,
            environ=self.environ,
            platform=self.sandboxes.platform,
        )
        run = await asyncio.to_thread(invoke, order)
        self.store.secrets.keep(run.secrets)
        spec = await self.sandboxes.spec_for(
            WorkLocation("scratch", str(work), None, "read_only"),
            [],
            options,
            files=files,
            sandboxed=sandboxed,
            program=Path(run.argv[0]),
            extra_rules=run.rules,
            variables=run.env,
            needs=needs,
        )
        return spec.job(folder, run.argv, run.stdin, 1 << 20)

    async def _see_out(self, job: Job, stream: Stream) -> Outcome:
        """A CLI retries for minutes, and the owner is waiting."""
        process, end = self.supervisor.launch(job), time.monotonic() + TIME_LIMIT
        try:
            while process.alive and time.monotonic() < end:
                await asyncio.sleep(0.1)
                stream.advance()
                if (live := stream.live).failure_reason or live.retries >= MOST_RETRIES or live.finished:
                    break
        finally:
            if stopped := process.alive:
                await process.stop(2)
        code = (await process.wait()).exit_code
        outcome = stream.conclude(None if stopped else code)
        if not (outcome.failure_reason or outcome.finished) and (stopped or code):
            outcome.failure_reason = outcome.retrying or ("timeout" if stopped else "agent_error")
            outcome.detail = outcome.detail or outcome.summary or "No answer came."
        return outcome


def _served(worker: Worker, output: Path) -> str | None:
    reader, model = READERS.get(worker.reader or ""), None
    for line in output.read_bytes().splitlines() if reader else ():
        for event in reader.read(line) if reader else ():
            match event:
                case events.Served([*_, name]) | events.Swapped(name):
                    model = name
    return model


def _clear(folder: Path) -> None:
    """A login that the CLI refreshed goes back to the owner first."""
    home = cli_home(folder / "files")
    for use in login_uses(home):
        with suppress(OSError):
            reclaim(use, home)
        if use.shared:
            settle(Path(use.shared))
    shutil.rmtree(folder, ignore_errors=True)
