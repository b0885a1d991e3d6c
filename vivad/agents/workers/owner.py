"""Where the owner's own copy of each CLI keeps its login, settings and transcripts."""

import base64
import hashlib
import json
import os
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from viva_supervisor.rules import Rule
from vivad.agents.catalog.cli_setup import Folder, Login, SettingsFile
from vivad.agents.catalog.records import REDIRECTS, Engine, Worker
from vivad.agents.workers import settings
from vivad.agents.workers.keys import expand, key_files, keys, secrets_in
from vivad.model.errors import VivaError

_REFRESHES_EARLY = 300  # seconds


def owner_folder(folder: Folder, environ: Mapping[str, str]) -> Path:
    return expand(f"{environ.get(folder.variable) or folder.default}/{folder.name or ''}", environ)


def owner_environ(engine: Engine, environ: Mapping[str, str]) -> dict[str, str]:
    """An engine chooses another account by setting the CLI's folder variable."""
    return {**environ, **engine.env}


def settings_sources(folder: Folder, file: SettingsFile, environ: Mapping[str, str]) -> list[Path]:
    names = [file.name] if file.sources is None else file.sources
    if environ.get(folder.variable):  # a CLI whose folder was moved no longer looks in the home
        names = [name for name in names if not name.startswith("~")]
    return [owner_folder(folder, environ) / expand(name, environ) for name in names]


def private_rules(workers: Iterable[Worker], environ: Mapping[str, str], engines: Iterable[Engine]) -> list[Rule]:
    """Hide every CLI's folders, and every engine's key files, from a run."""
    engines, usual = list(engines), {"HOME": environ.get("HOME", "")}
    paths = [path for engine in engines for path in key_files(engine, environ)]
    for worker in workers:
        for path in (expand(name, environ) for name in worker.private):
            paths += path.parent.glob(path.name) if "*" in path.name else [path]
        accounts = [owner_environ(engine, environ) for engine in engines if engine.tool == worker.name and engine.env]
        for folder in worker.folders:
            for place in {owner_folder(folder, account) for account in (usual, environ, *accounts)}:
                # Transcripts grow large, so people move them elsewhere and leave a symlink.
                paths += [place, *(place / name for name in folder.lasting if os.path.islink(f"{place}/{name}"))]
    return [Rule(path, "hide") for path in dict.fromkeys(paths)]


def login_paths(worker: Worker, engine: Engine, environ: Mapping[str, str]) -> list[Path]:
    """The files that a new login or key would change. Some may not exist."""
    account = owner_environ(engine, environ)
    paths = key_files(engine, environ) + [path for _, path in _login_files(worker, account)]
    for folder in worker.folders:
        paths += [owner_folder(folder, account) / ".env"] if ".env" in folder.keep else []
        paths += [path for file in folder.settings for path in settings_sources(folder, file, account)]
    return paths


def login_fingerprint(worker: Worker, engine: Engine, environ: Mapping[str, str]) -> str:
    account = owner_environ(engine, environ)
    parts: list[object] = [engine.env]
    with suppress(VivaError):
        parts.append(keys(engine, environ))
    with suppress(VivaError):
        parts.append(owner_settings(worker, account))
    # Settings count as parsed and trimmed, since a CLI rewrites its counters there at every start.
    trimmed = {path for f in worker.folders for file in f.settings for path in settings_sources(f, file, account)}
    for path in login_paths(worker, engine, environ):
        if path not in trimmed:
            with suppress(OSError):
                parts.append(path.read_bytes())
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def saved_secrets(worker: Worker, engine: Engine, environ: Mapping[str, str]) -> list[str]:
    """The keys and tokens in the owner's login and settings, which a run can read and so could print."""
    account = owner_environ(engine, environ)
    documents = []
    with suppress(VivaError):
        documents += owner_settings(worker, account, engine.personal)
    for _, path in _login_files(worker, account):
        with suppress(VivaError):
            documents.append(settings.read(path))
    for folder in worker.folders:
        for name in (name for name in folder.keep if name.endswith((".env", ".yaml"))):
            documents += [{key: value} for key, value in settings.assignments(owner_folder(folder, account) / name)]
    return list(secrets_in(documents))


def expiring_login(worker: Worker, engine: Engine, environ: Mapping[str, str]) -> Path | None:
    """The login file that the CLI will refresh as it starts, going by the token that the catalog names."""
    for login, path in _login_files(worker, owner_environ(engine, environ)) if worker.folders else ():
        if worker.identity and {*engine.env, *engine.secrets} & {*worker.identity.keys}:  # it uses no login
            break
        with suppress(VivaError, ValueError, LookupError, TypeError):
            if login.expiry:
                claims = str(settings.lookup(settings.read(path), login.expiry)).split(".")[1]
                if json.loads(base64.urlsafe_b64decode(claims + "=="))["exp"] < time.time() + _REFRESHES_EARLY:
                    return path
    return None


def endpoint(worker: Worker, engine: Engine, environ: Mapping[str, str]) -> str | None:
    """Where the CLI will connect, or None if that is not sure: a wrong guess would hold work for ever."""
    variable = worker.endpoint_variable or ""
    if named := engine.endpoint or engine.env.get(variable):
        return named
    if not (worker.endpoint or variable):
        return None
    try:
        files = owner_settings(worker, owner_environ(engine, environ))
    except VivaError:
        return None
    for values in files:
        if isinstance(url := settings.lookup(values, f"env.{variable}"), str):
            return url
    redirected = REDIRECTS.search(repr([files, engine.env, engine.args, list(engine.secrets)]))
    dotenv = any(path.name == ".env" and os.path.exists(path) for path in login_paths(worker, engine, environ))
    return None if redirected or dotenv else worker.endpoint


def _login_files(worker: Worker, environ: Mapping[str, str]) -> list[tuple[Login, Path]]:
    return [
        (folder.login, owner_folder(folder, environ) / name)
        for folder in worker.folders
        if folder.login
        for name in folder.login.files
    ]


def owner_settings(worker: Worker, environ: Mapping[str, str], personal: bool = False) -> list[settings.Values]:
    return [
        settings.inherit(file, settings_sources(folder, file, environ), personal)
        for folder in worker.folders
        for file in folder.settings
    ]
