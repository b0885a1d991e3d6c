"""The identity that the owner has saved in a CLI's own settings."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from vivad.agents.catalog.cli_setup import Identity
from vivad.agents.catalog.records import Engine, Worker
from vivad.agents.workers import settings
from vivad.agents.workers.owner import owner_environ, owner_folder, settings_sources
from vivad.model.errors import VivaError


class Saved(NamedTuple):
    values: settings.Values
    env: dict[str, str]  # what the settings and the CLI's `.env` set
    address: str | None
    keyed: bool  # they hold a credential, or say how to get one
    logins: set[str]  # the entries of its login file


def read_saved(worker: Worker, engine: Engine, environ: Mapping[str, str]) -> Saved:
    identity, account = worker.identity or Identity(), owner_environ(engine, environ)
    values: settings.Values = {}
    login: settings.Values = {}
    env: dict[str, str] = {}
    for folder in worker.folders:
        owners = owner_folder(folder, account)
        for file in folder.settings:
            if file.only is None:  # a file that is picked from holds the CLI's state, and can be very large
                values = settings.merge(values, settings.inherit(file, settings_sources(folder, file, account), False))
        env |= settings.read_dotenv(owners / ".env") if ".env" in folder.keep else {}
        for name in folder.login.files if folder.login else ():
            with suppress(VivaError):
                login |= settings.read(owners / name)
    if isinstance(given := values.get("env"), dict):
        env |= {name: str(value) for name, value in given.items()}
    address = identity.address_in(env) or first_of(values, identity.address_settings)
    held = first_of(login | values, identity.key_settings)
    keyed = any(map(env.get, identity.keys)) or bool(held and held not in (*engine.env, *engine.secrets))
    return Saved(values, env, address, keyed, {name for name, entry in login.items() if entry})


def first_of(values: settings.Values, keys: list[str]) -> str | None:
    """A part of a key in braces stands for that setting's value."""
    for key in keys:
        found = settings.lookup(values, re.sub(r"\{(\w+)\}", lambda part: str(values.get(part[1])), key))
        if found and isinstance(found, str):
            return found
    return None
