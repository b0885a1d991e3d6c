"""What to mask in text that comes from outside a run, or leaves the home."""

import asyncio

from vivad.agents.workers.keys import secrets_in
from vivad.agents.workers.owner import saved_secrets
from vivad.sandbox.passed import read_passed
from vivad.viva import Viva

SHORTEST = 16  # of the daemon's own variables: POSTGRES_PASSWORD=postgres must not mask that word everywhere


async def every_secret(viva: Viva) -> list[str]:
    """`viva.secrets` alone has only what this daemon has had cause to read since it started."""
    for file in await asyncio.to_thread(list, viva.home.passed.glob("*/*.json")):
        read_passed(viva, f"{file.parent.name}/{file.name}")
    catalog = viva.catalog()
    configured = secrets_in([worker.env for worker in catalog.workers.values()])
    fitting = catalog.runnable.values()
    logins = await asyncio.to_thread(lambda: [key for pair in fitting for key in saved_secrets(*pair, viva.environ)])
    # A variable such as SSH_KEY may only say where the secret is.
    inherited = (value for value in secrets_in(viva.environ) if len(value) >= SHORTEST and value[0] not in "/~")
    return sorted({*viva.secrets, *configured, *logins, *inherited}, key=len, reverse=True)  # one may hold another
