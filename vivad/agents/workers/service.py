"""What an engine must reach, and how its key is kept from the run."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import NamedTuple
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import replace

from viva_proxy.hosts import Host, host_of, hosts_in, parse_list
from viva_proxy.policy import KeyRoute
from vivad.agents.catalog.records import Engine, Worker
from vivad.agents.workers.clouds import cloud_regions
from vivad.agents.workers.identity import separate
from vivad.agents.workers.keys import keys
from vivad.agents.workers.owner import endpoint, login_paths, owner_environ, owner_settings
from vivad.agents.workers.settings import named_texts, read_dotenv
from vivad.model.shipped import shipped

_ADDRESS = re.compile(r"url|endpoint|(uri|host|base|server|proxy)$", re.IGNORECASE)
_PROXY = re.compile(r"(^|^(https?|all)_)proxy$", re.IGNORECASE)


class Service(NamedTuple):
    named: list[Host] = []  # by the owner's settings
    listed: list[Host] = []
    quiet: list[Host] = []
    proxies: list[str] = []
    key: KeyRoute | None = None


@cache
def shipped_hosts(group: str, region: str = "") -> list[Host]:
    groups = msgspec.json.decode((shipped("config") / "hosts.json").read_bytes(), type=dict[str, list[str]])
    return parse_list(host.replace("{region}", region) for host in groups.get(group, []))


def connect(worker: Worker, engine: Engine, environ: Mapping[str, str], proxy: str) -> tuple[Engine, Service]:
    """The engine as a fenced run gets it, and what that must reach. It reads the owner's settings."""
    worker = separate(worker, engine, environ).worker
    settings = _settings(worker, engine, environ)
    of_settings, clouds = list(_addresses(settings)), cloud_regions(_variables(settings) | engine.env, environ)
    addresses = [*_addresses([worker.env, engine.env]), *of_settings]
    urls = [
        worker.endpoint or "",
        engine.endpoint or "",
        *engine.args,
        *(url for name, url in addresses if not _PROXY.search(name)),
    ]
    # An address in the CLI's own settings would win over the variable.
    redirected = any(re.search("base_?url", name, re.IGNORECASE) for name, _ in of_settings)
    keyless, key = (engine, None) if redirected else _without_key(worker, engine, environ, proxy)
    groups = [*((group, "") for group in worker.services), *clouds]
    return keyless, Service(
        named=[*hosts_in(" ".join(urls)), *parse_list(engine.hosts)],
        listed=[host for group, region in groups for host in shipped_hosts(group, region)],
        quiet=shipped_hosts("telemetry") if worker.services else [],
        proxies=[url for name, url in addresses if _PROXY.search(name)],
        key=key,
    )


def _without_key(
    worker: Worker, engine: Engine, environ: Mapping[str, str], proxy: str
) -> tuple[Engine, KeyRoute | None]:
    """With a stand-in for its key, and the address of the `proxy` that adds the real one."""
    values, variable = engine.env | keys(engine, environ), worker.endpoint_variable
    name = next((name for name in worker.key_variables if values.get(name)), None)
    if not (name and variable):
        return engine, None
    url = engine.env.get(variable) or endpoint(worker, engine, environ)
    if not (url and host_of(url)) or "@" in url or (url != worker.endpoint and variable not in engine.env):
        return engine, None
    parts = urlsplit(url)
    route = KeyRoute(f"{parts.scheme}://{parts.netloc}", f"viva-stand-in-{os.urandom(16).hex()}", values[name])
    same = [each for each, value in values.items() if value == route.key]
    env = engine.env | dict.fromkeys(same, route.stand_in) | {variable: proxy + parts.path}
    return replace(engine, env=env, secrets={k: v for k, v in engine.secrets.items() if k not in same}), route


def _settings(worker: Worker, engine: Engine, environ: Mapping[str, str]) -> list[object]:
    documents: list[object] = [*owner_settings(worker, owner_environ(engine, environ), engine.personal)]
    for path in login_paths(worker, engine, environ):
        if path.name == ".env":
            documents.append(read_dotenv(path))
    return documents


def _variables(documents: list[object]) -> dict[str, str]:
    """Those of a `.env` file, or under `env` in the CLI's settings."""
    tables = [each.get("env", each) for each in documents if isinstance(each, dict)]
    pairs = (pair for table in tables if isinstance(table, dict) for pair in table.items())
    return {name: str(value) for name, value in pairs if name.isupper()}


def _addresses(data: object) -> Iterator[tuple[str, str]]:
    """The URLs in nested settings whose names say that the CLI connects there."""
    for name, value in named_texts(data):
        if value.startswith("{"):  # as in OPENCODE_CONFIG_CONTENT
            with suppress(ValueError, RecursionError):
                yield from _addresses(json.loads(value))
        elif "://" in value and _ADDRESS.search(name):
            yield name, value
