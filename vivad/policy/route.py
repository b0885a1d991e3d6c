"""The first hop on an engine's way to its service, and whether it answers."""

import asyncio
import ipaddress
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit

from vivad.agents.catalog.records import Engine, Worker
from vivad.agents.workers.identity import separate
from vivad.agents.workers.owner import endpoint
from vivad.agents.workers.saved import read_saved
from vivad.model.errors import VivaError
from vivad.model.language import english

PATIENCE = 4.0
_PORTS = {"http": 80, "https": 443}


class Hop(NamedTuple):
    kind: str
    host: str
    port: int
    inferred: bool = False  # the CLI's built-in address, as against one that the owner set

    def __str__(self) -> str:
        return english(f"the {'proxy' if self.kind == 'proxy' else 'service'} at {self.host}:{self.port}")


def hop_of(worker: Worker, engine: Engine, environ: Mapping[str, str]) -> Hop | None:
    """It reads the owner's settings."""
    saved: dict[str, str] = {}
    with suppress(VivaError):  # the launch reports it
        worker = separate(worker, engine, environ).worker
        saved = read_saved(worker, engine, environ).env
    url, variables = endpoint(worker, engine, environ), dict(environ)
    for layer in (saved, engine.env):  # each wins in either spelling
        variables |= {name.lower(): value for name, value in layer.items()}
    hop = first_hop(url, variables)
    return hop and hop._replace(inferred=hop.kind == "service" and url == worker.endpoint and not engine.endpoint)


def first_hop(url: str | None, environ: Mapping[str, str]) -> Hop | None:
    """The proxy if one applies, or else the service. An unknown `url` is taken to be some HTTPS service."""
    from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

    def variable(name: str) -> str:
        return environ.get(name) or environ.get(name.upper()) or ""

    service = _hop("service", url or "")
    proxy = variable("http_proxy" if (url or "").startswith("http:") else "https_proxy") or variable("all_proxy")
    if service and (_is_local(service.host) or proxy_bypass_environment(service.host, {"no": variable("no_proxy")})):
        return service
    return _hop("proxy", proxy) if proxy else service


async def answers(hop: Hop) -> bool:
    """A connection is opened and closed, and nothing is sent."""
    loop = asyncio.get_running_loop()
    try:
        async with asyncio.timeout(PATIENCE):
            transport, _ = await loop.create_connection(asyncio.Protocol, hop.host, hop.port, happy_eyeballs_delay=0.25)
    except (OSError, UnicodeError):
        return False
    transport.close()
    return True


def _hop(kind: str, url: str) -> Hop | None:
    try:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        return Hop(kind, parts.hostname, parts.port or _PORTS.get(parts.scheme, 1080)) if parts.hostname else None
    except ValueError:  # the CLI will say what is wrong with it
        return None


def _is_local(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
