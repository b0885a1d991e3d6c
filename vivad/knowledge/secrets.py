"""What to mask in text that comes from outside a run, or leaves the home."""

import asyncio

from vivad.agents.catalog.files import Catalogs
from vivad.agents.workers.keys import secrets_in
from vivad.agents.workers.owner import saved_secrets
from vivad.model.home import Home
from vivad.sandbox.passed import PassedValues
from vivad.store.store import Store
from vivad.system.component import component
from vivad.system.listing import matching

SHORTEST = 16  # of the daemon's own variables: POSTGRES_PASSWORD=postgres must not mask that word everywhere


@component
class KnownSecrets:
    store: Store
    home: Home
    environ: dict[str, str]
    catalogs: Catalogs
    passed_values: PassedValues

    async def gather(self) -> list[str]:
        """`store.secrets` alone has only what this daemon has had cause to read since it started."""
        for file in await asyncio.to_thread(matching, self.home.passed, "*/*.json"):
            self.passed_values.read(f"{file.parent.name}/{file.name}")
        catalog = self.catalogs.current()
        configured = secrets_in([worker.env for worker in catalog.workers.values()])
        fitting = catalog.runnable.values()
        logins = await asyncio.to_thread(
            lambda: [key for pair in fitting for key in saved_secrets(*pair, self.environ)]
        )
        # A variable such as SSH_KEY may only say where the secret is.
        inherited = (value for value in secrets_in(self.environ) if len(value) >= SHORTEST and value[0] not in "/~")
        known = {*self.store.secrets, *configured, *logins, *inherited}
        return sorted(known, key=len, reverse=True)  # one may hold another
