"""Starting and stopping the web view. Its secret is in its channel's file and in these replies, and nowhere else."""

import asyncio
import re
import secrets

from msgspec.structs import replace

from vivad.api.call import Call
from vivad.api.command import handles
from vivad.channels.ahead import LookingAhead
from vivad.channels.channels import Channels
from vivad.model.errors import VivaError
from vivad.model.options import Arguments
from vivad.protocol.events import WebEnded, WebRevoked, WebStarted
from vivad.protocol.loopback import free_port
from vivad.protocol.web import REVOKE, START, STOP, USUAL_PORT, WEB, Link, Serving, WebConfig, WebStopped
from vivad.store.store import Store
from vivad.system.component import component

_ORIGIN = re.compile(r"(?:(https?)://)?([a-z0-9](?:[a-z0-9.-]*[a-z0-9])?)\.?(:\d{1,5})?/?")


@component
class WebHandlers:
    store: Store
    channels: Channels
    looking_ahead: LookingAhead

    def __post_init__(self) -> None:
        self._turn = asyncio.Lock()  # two starts at once must give one link

    @handles(START)
    async def start(self, call: Call, args: Serving) -> Link:
        async with self._turn:
            before = self.channels.config(WEB)
            config = before or WebConfig(0, _new_secret())
            if args.host is not None:
                config = replace(config, origin=_origin(args.host))
            if args.port is not None or not before:
                config = replace(config, port=args.port or free_port(USUAL_PORT if args.port is None else 0))
            if config == before and WEB.name in self.channels.running:
                return _link(config)
            try:
                await self.channels.start(WEB, config)
            except VivaError:
                if args.port or before:
                    raise
                config = replace(config, port=free_port())  # another program was quicker
                await self.channels.start(WEB, config)
            self.looking_ahead.soon()
            if config != before:
                call.commit(lambda: self.store.journal.append(WebStarted(config.port, config.origin)))
            return _link(config)

    @handles(REVOKE)
    async def revoke(self, call: Call, args: Arguments) -> Link:
        async with self._turn:
            if not (before := self.channels.config(WEB)):
                raise VivaError("CONFLICT", "the web view is off, so no link works", "See `vivactl web start`.")
            config = replace(before, secret=_new_secret())
            self.channels.save(WEB, config)  # The old link is dead even if the start fails.
            try:
                await self.channels.start(WEB, config)
            finally:
                call.commit(lambda: self.store.journal.append(WebRevoked()))
            return _link(config)

    @handles(STOP)
    async def stop(self, call: Call, args: Arguments) -> WebStopped:
        async with self._turn:
            if stopped := await self.channels.stop(WEB):
                call.commit(lambda: self.store.journal.append(WebEnded()))
            return WebStopped(stopped)


def _new_secret() -> str:
    return secrets.token_hex(20)


def _link(config: WebConfig) -> Link:
    path = f"/?token={config.secret}"  # a shape that `redact` knows, should the link be pasted into a task
    return Link(f"http://127.0.0.1:{config.port}{path}", config.port, config.origin and config.origin + path)


def _origin(host: str) -> str | None:
    if host == "none":
        return None
    if not (match := _ORIGIN.fullmatch(host.strip().lower())):
        hint = "Give one such as mac.tail1234.ts.net, or http://NAME:PORT if it is not served by HTTPS."
        raise VivaError("INVALID", f"{host!r:.80} is not a host's name", hint)
    scheme = match[1] or "https"
    return f"{scheme}://{match[2]}{match[3] or ''}".removesuffix(":443" if scheme == "https" else ":80")
