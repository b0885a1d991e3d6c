"""The owner's CLI logins, as launches meet them."""

import asyncio
import shutil
import time
from pathlib import Path

from vivad.agents.catalog.files import Catalogs
from vivad.agents.catalog.records import Engine, Worker
from vivad.agents.workers.home import keychain_secrets
from vivad.agents.workers.order import cli_home
from vivad.agents.workers.owner import expiring_login, saved_secrets
from vivad.agents.workers.relay import LoginRelay
from vivad.runs import queries
from vivad.runs.plan import Plan
from vivad.runs.run import Run
from vivad.store.store import Store
from vivad.system.component import component

TURN_SECONDS = 20


@component
class Logins:
    store: Store
    environ: dict[str, str]
    catalogs: Catalogs

    def __post_init__(self) -> None:
        self._turn_ends: dict[Path, float] = {}
        self._relay = LoginRelay()

    async def take_turn(self, plan: Plan) -> None:
        if not plan.dispatch.machine:
            await self.await_turn(plan.assignee.worker, plan.assignee.engine)

    async def await_turn(self, worker: Worker, engine: Engine) -> None:
        """Codex refreshes without a lock, so runs that start together would all spend the one token."""
        login = expiring_login(worker, engine, self.environ)
        if login is None:
            return
        end = self._turn_ends.get(login, 0)
        if time.monotonic() >= end:
            self._turn_ends[login] = time.monotonic() + TURN_SECONDS
        while time.monotonic() < end and expiring_login(worker, engine, self.environ):
            await asyncio.sleep(0.1)

    def relay(self, run: Run) -> None:
        self._relay.started(_home(run))

    async def put_away(self, run: Run) -> None:
        if (home := _home(run)).exists():
            await self._relay.ended(home)
            self.store.secrets.keep(keychain_secrets(home))
            await asyncio.to_thread(shutil.rmtree, home, True)

    def recall_secrets(self) -> None:
        """The logs of runs from before this daemon may hold a key from the owner's CLI settings."""
        used = queries.engines_in_use(self.store)
        for worker, engine in self.catalogs.current().runnable.values():
            if engine.id in used:
                self.store.secrets.keep(saved_secrets(worker, engine, self.environ))


def _home(run: Run) -> Path:
    return cli_home(run.execution.files)
