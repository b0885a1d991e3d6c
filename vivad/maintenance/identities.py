"""What `init` and `doctor` notice of providers: one in the shell or in a CLI's settings, and a missing login."""

import re
import shlex
from collections.abc import Iterator, Mapping
from itertools import count

from viva_supervisor.platform import Platform
from vivad.agents.catalog.providers import provider_at
from vivad.agents.catalog.records import Catalog, Engine, Worker
from vivad.agents.workers.identity import address_of, separate
from vivad.agents.workers.keychain import owners_item
from vivad.agents.workers.owner import owner_environ, owner_folder
from vivad.agents.workers.saved import read_saved
from vivad.model.language import english
from vivad.protocol.setup import Finding


def in_the_shell(catalog: Catalog, shell: Mapping[str, str]) -> Iterator[Finding]:
    """Runs inherit no provider from the shell, so each that no engine stands for is offered as one."""
    taken = {(address or "").rstrip("/") for each in catalog.engines.values() for address in _addresses(each)}
    for relay in catalog.providers.values():
        variable = next((name for name, text in relay.env.items() if text == "{url}"), "")
        url = re.sub(r"(?<=://)[^/]*@|[?#].*", "", shell.get(variable, "")).rstrip("/")
        if "url" not in relay.needs or not url or taken & {url, url.removesuffix("/v1")}:
            continue
        worker = catalog.workers.get(relay.tool)
        if not (worker and (identity := worker.identity)):
            continue
        known = provider_at(url, catalog.providers)
        provider = known or relay
        names = (provider.id if number == 1 else f"{provider.id}-{number}" for number in count(1))
        name = next(each for each in names if each not in catalog.engines)
        words = ["vivactl", "engine", "add", name, "--provider", provider.id]
        words += [] if url == provider.url else ["--url", url]
        words += ["--model", model] if (model := next(filter(None, map(shell.get, identity.models)), None)) else []
        # Not every key of the CLI: one for Bedrock, or for a subscription, was not given for this address.
        key = provider.key_variable and next(filter(shell.get, [relay.key_variable or "", *worker.key_variables]), None)
        words += ["--key-env", key] if key else []
        detail = english(f"This shell sets ${variable} to {url}, but runs do not inherit that.")
        yield Finding("providers", "warning", detail, english(f"To use it: {shlex.join(words)}"))


def of_engine(engine: Engine, worker: Worker, environ: Mapping[str, str], platform: Platform) -> Iterator[Finding]:
    if not worker.identity:
        return
    saved = read_saved(separate(worker, engine, environ).worker, engine, environ)
    if saved.address and not address_of(worker.identity, engine):
        place = re.sub(r"(?<=://)[^/]*@|[?#].*", "", saved.address)
        detail = f"Engine {engine.id} goes to {place}, as {worker.name}'s own settings say, and changes when they do."
        yield Finding("providers", "note", detail, "For one that stays, run `vivactl engine add`.")
    elif not has_login(worker, engine, environ, platform):
        name = worker.name
        fix = english(f"Log in to {name}, or run `vivactl engine add`. `vivactl engine test {engine.id}` tries it.")
        yield Finding("providers", "warning", english(f"Engine {engine.id} shows no login."), fix)


def has_login(worker: Worker, engine: Engine, environ: Mapping[str, str], platform: Platform) -> bool:
    """False is no proof: a login may lie in a wrapper, or in a keyring."""
    account = owner_environ(engine, environ)
    files = (owner_folder(each, account) / name for each in worker.folders if each.login for name in each.login.files)
    items = filter(None, (owners_item(platform, each, account) for each in worker.folders))
    if engine.secrets or engine.env or any(file.exists() for file in files) or any(item.exists() for item in items):
        return True
    saved, providers = read_saved(worker, engine, environ), worker.identity and worker.identity.providers
    return saved.keyed or bool(providers and saved.values.get(providers))


def _addresses(engine: Engine) -> list[str | None]:
    return [engine.endpoint, *engine.env.values()]
