"""How a request reaches a trigger: the secrets, in a private file, and the process that listens while there is one."""

import asyncio
import random
import secrets
import shlex
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from urllib.parse import quote

from vivad.channels.channels import Channels
from vivad.model.errors import VivaError
from vivad.model.home import Home
from vivad.model.language import english
from vivad.model.redaction import MASK
from vivad.policy.ports import POOL, is_free
from vivad.protocol.channel import Greeting
from vivad.protocol.trigger import KEPT, TRIGGERS, Listening
from vivad.schedule import queries
from vivad.store.store import Store
from vivad.system.background import Background
from vivad.system.component import component
from vivad.system.private import read_private, write_private

_PORTS = range(POOL.stop, 32_768)  # between those of runs and those that the system hands out
_DAMAGED = "Delete it, and give each trigger a new secret with `vivactl trigger secret NAME`."


@component
class TriggerAccess:
    store: Store
    home: Home
    background: Background
    channels: Channels

    def __post_init__(self) -> None:
        self._secrets = self.home.channels / "triggers.secrets"
        self._last_port = self.home.channels / "triggers.port"  # a proxy still points there after the last removal
        self._turn = asyncio.Lock()

    def take_up(self) -> None:
        """A daemon may have died between a change of the records and that of the files."""
        if self._secrets.exists() or self._last_port.exists():
            with suppress(VivaError):  # `trigger list` and `why` tell of a damaged file
                self._read()
                self.tidy_soon()

    def tidy_soon(self) -> None:
        self.background.spawn(self.tidy())

    async def tidy(self) -> None:
        async with self._turn:
            await self._tidy()

    @asynccontextmanager
    async def listening(self, port: int | None) -> AsyncIterator[None]:
        """For a change that needs the process. If it cannot start, the change is not made."""
        async with self._turn:
            self._read()
            current = self.port_in_use()
            if port and port != current:
                await self._start(port)
            elif not current:
                await self._start_anywhere()
            elif TRIGGERS.name in self.channels.problems:
                await self._start(current)
            try:
                yield
            finally:
                await self._tidy()

    def renew(self, name: str) -> str:
        secret = f"viva_{secrets.token_hex(24)}"
        self.store.secrets.keep([secret])
        write_private(self._secrets, self._read() | {name: secret})
        return secret

    def without_secrets(self, payload: bytes) -> bytes:
        """A sender may repeat its own headers, and a run that read the secret could fire the trigger."""
        for secret in self._read().values():
            payload = payload.replace(secret.encode(), MASK.encode())
        return payload

    def has_secret(self, name: str) -> bool:
        return name in self._read()

    def port_in_use(self) -> int | None:
        config = self.channels.config(TRIGGERS)
        return config.port if config else None

    def url(self, name: str) -> str | None:
        port = self.port_in_use()
        return f"http://127.0.0.1:{port}/{quote(name, safe='')}" if port else None

    def obstacle(self, name: str) -> Greeting | None:
        """Why no request can reach this trigger."""
        if not self.has_secret(name):
            make = english(f"Make one: vivactl trigger secret {shlex.quote(name)}")
            return Greeting(english("it has no secret in this home, as after an import"), make)
        if not self.port_in_use():
            return Greeting(english("nothing listens for it"), english("Choose a port: vivactl trigger port PORT"))
        return self.channels.problems.get(TRIGGERS.name)

    def _read(self) -> dict[str, str]:
        known = read_private(self._secrets, _DAMAGED)
        self.store.secrets.keep(list(known.values()))
        return known

    async def _tidy(self) -> None:
        known = self._read()
        kept = {name: secret for name, secret in known.items() if queries.trigger_named(self.store, name)}
        if kept != known:
            write_private(self._secrets, kept)
        if not kept:
            await self.channels.stop(TRIGGERS)
            shutil.rmtree(self._secrets.with_name(KEPT), ignore_errors=True)

    async def _start(self, port: int) -> None:
        await self.channels.start(TRIGGERS, Listening(port, str(self._secrets)))
        write_private(self._last_port, {"port": str(port)})

    async def _start_anywhere(self) -> None:
        with suppress(VivaError, KeyError, ValueError):
            await self._start(int(read_private(self._last_port, "Delete it.")["port"]))
            return
        if not (port := next(filter(is_free, random.sample(_PORTS, len(_PORTS))), None)):
            raise VivaError("UNAVAILABLE", "no port is free for triggers", "Name one with --port.")
        await self._start(port)
