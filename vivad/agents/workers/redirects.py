"""Keeps a repository's own settings from sending the model's key or login to another address."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from viva_proxy.hosts import Host, among, host_of, hosts_in, parse_list
from vivad.agents.catalog.cli_setup import RepositoryFiles
from vivad.agents.workers import settings
from vivad.agents.workers.identity import Separated
from vivad.agents.workers.order import Order
from vivad.agents.workers.saved import Saved, read_saved
from vivad.model.errors import VivaError
from vivad.system.untrusted import read_regular

# opencode fills in {env:NAME} before it parses, so such a name could become any other.
_ADDRESS = re.compile(r"base_?url$|proxy$|^(api|endpoint)$|\{(env|file):", re.IGNORECASE)
_MAY_BE_A_URL = re.compile(r"[:${]")
_PLAIN_URL = re.compile(r"https?://[^\s\\@${]+")  # which every parser reads alike
_LINE_START = r"(?:^|[\n\r\u2028\u2029])[^\w#\n\r\u2028\u2029]*(?:export\s+)?"
_VALUE = r"""\s*(?::\s*|=\s*(?=["'`])|=[^\S\r\n]*)(\S+)"""
_NOT_THE_MODELS = ("mcp", "mcpServers")


def guard(order: Order, separated: Separated, env: Mapping[str, str]) -> dict[str, str]:
    """The variables that keep the repository's `.env` from counting. What they cannot hold is refused."""
    identity = order.worker.identity
    if not (identity and (files := identity.repository)) or (identity.pin and separated.pins):
        return {}
    named = [found for path in _present(order.cwd, files.settings) for found in _in_settings(path)]
    loose = [found for path in _present(order.cwd, files.dotenv) for found in _in_dotenv(path, files)]
    if not (named or loose):
        return {}
    saved, pins = read_saved(order.worker, order.engine, order.environ), {}
    for path, name, value in loose:
        own = env.get(name) or (not separated.pins and _saved_value(order, saved, name)) or ""
        if own or files.empty_holds:
            pins[name] = own
        else:
            named.append((path, name, value))
    known = _owners_hosts(order, saved)
    for path, name, value in named:
        host = host_of(value) if _PLAIN_URL.fullmatch(value) else None
        if not (host and among(host, known)):
            allow = f", or add {host} to the engine's `hosts` if you trust it" if host else ""
            message = f"{path} would send the key of engine {order.engine.id} to {host or 'another address'}"
            raise VivaError("UNAVAILABLE", message, f"Take {name[:60]!r} out of that file{allow}.")
    return pins


def _present(cwd: Path, names: list[str]) -> Iterator[Path]:
    folders = [cwd, *cwd.parents]
    top = next((number for number, folder in enumerate(folders) if os.path.lexists(folder / ".git")), 0)
    return (folder / name for folder in folders[: top + 1] for name in names if os.path.isfile(folder / name))


def _in_settings(path: Path) -> list[tuple[Path, str, str]]:
    values = {key: value for key, value in settings.read(path).items() if key not in _NOT_THE_MODELS}
    return [(path, name, value) for name, value in _addresses(values)]


def _addresses(values: settings.Values) -> list[tuple[str, str]]:
    return [each for each in settings.named_texts(values) if _ADDRESS.search(each[0]) and _MAY_BE_A_URL.search(each[1])]


def _in_dotenv(path: Path, files: RepositoryFiles) -> list[tuple[Path, str, str]]:
    """In all the forms that the CLIs' dotenv takes, which are more than an owner's file is read for."""
    text = (read_regular(path.resolve(), settings.MAX_BYTES) or b"").decode("utf-8-sig", "replace")
    setting = f"{_LINE_START}({'|'.join(files.variables)}){_VALUE}"
    return [(path, name, value.strip("\"'`")) for name, value in re.findall(setting, text)]


def _saved_value(order: Order, saved: Saved, name: str) -> str | None:
    own = name == order.worker.endpoint_variable and "://" in (saved.address or "")
    return saved.env.get(name) or (saved.address if own else None)


def _owners_hosts(order: Order, saved: Saved) -> list[Host]:
    engine = order.engine
    urls = [order.worker.endpoint, engine.endpoint, *engine.args, *engine.env.values()]
    urls += [value for values in (saved.values, saved.env) for _, value in _addresses(values)]
    return [*hosts_in(" ".join(filter(None, urls))), *parse_list(engine.hosts)]
