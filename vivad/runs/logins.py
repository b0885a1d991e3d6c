"""The owner's CLI logins, as launches meet them."""

import asyncio
import shutil
import time
from pathlib import Path

from vivad.agents.workers.order import cli_home
from vivad.agents.workers.owner import expiring_login, saved_secrets
from vivad.agents.workers.relay import LoginRelay
from vivad.runs.plan import Plan, files_in
from vivad.runs.runs import Run
from vivad.viva import Viva

TURN_SECONDS = 20


class Logins:
    def __init__(self, viva: Viva) -> None:
        self._viva = viva
        self._turn_ends: dict[Path, float] = {}
        self._relay = LoginRelay()
        viva.hooks.prepare.append(self._take_turn)
        viva.hooks.watch.append(self._watch)
        viva.hooks.ended.append(self._put_away)
        viva.hooks.ready.append(self._recall_secrets)

    async def _take_turn(self, plan: Plan) -> None:
        """Codex refreshes without a lock, so runs that start together would all spend the one token."""
        assignee = plan.assignee
        login = expiring_login(assignee.worker, assignee.engine, self._viva.environ)
        if login is None:
            return
        end = self._turn_ends.get(login, 0)
        if time.monotonic() >= end:
            self._turn_ends[login] = time.monotonic() + TURN_SECONDS
        while time.monotonic() < end and expiring_login(assignee.worker, assignee.engine, self._viva.environ):
            await asyncio.sleep(0.1)

    def _watch(self, run: Run) -> None:
        self._relay.started(_home(run))

    async def _put_away(self, run: Run) -> None:
        if (home := _home(run)).exists():
            await self._relay.ended(home)
            await asyncio.to_thread(shutil.rmtree, home, True)

    def _recall_secrets(self) -> None:
        """The logs of runs from before this daemon may hold a key from the owner's CLI settings."""
        viva = self._viva
        used = {row[0] for row in viva.store.execute("SELECT DISTINCT engine FROM members")}
        for worker, engine in viva.catalog().runnable.values():
            if engine.id in used:
                viva.keep_secret(saved_secrets(worker, engine, viva.environ))


def _home(run: Run) -> Path:
    return cli_home(files_in(run.execution.folder))
