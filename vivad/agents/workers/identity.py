"""An engine that brings its own address or key is one whole identity, and gets nothing of the owner's.

The owner's CLI has one too, in its settings and its login. Mixed, one provider would be sent the other's credential.
"""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit

from msgspec.structs import replace

from vivad.agents.catalog.cli_setup import Identity, Switch
from vivad.agents.catalog.records import Engine, Worker
from vivad.agents.workers import settings
from vivad.agents.workers.owner import owner_folder
from vivad.agents.workers.saved import Saved, read_saved
from vivad.model.errors import VivaError

NO_KEY = "viva-has-no-key"  # a CLI does not start without one, and a local server needs none
_ADDRESS_ARGUMENT = re.compile(r"""base[_-]?url["']?\s*[= ]\s*["']?(https?://[^\s"',}]+)""", re.IGNORECASE)
_OF_A_PROVIDER = re.compile(r"(\w+)_(API_KEY|BASE_URL)")
_PROVIDER_VARIABLES = {"GEMINI_API_KEY": "google", "GOOGLE_GENERATIVE_AI_API_KEY": "google"}


class Separated(NamedTuple):
    worker: Worker  # whose folders leave out what belongs to another identity
    env: dict[str, str] = {}  # below the engine's own, and above all else
    pins: bool = False


def address_of(identity: Identity, engine: Engine) -> str | None:
    """The engine's own. For a cloud that a variable switches on, that variable's name."""
    if named := _ADDRESS_ARGUMENT.search(" ".join(engine.args)):
        return named[1]
    return identity.address_in(engine.env) or next((name for name in identity.address if name in engine.secrets), None)


def separate(worker: Worker, engine: Engine, environ: Mapping[str, str]) -> Separated:
    """It reads the owner's settings, if the engine sets anything."""
    if worker.speaks_acp and not worker.identity:
        _refuse_a_mix(worker, engine, environ)
    if not (identity := worker.identity) or not (engine.env or engine.secrets or engine.args):
        return Separated(worker)
    if identity.providers:
        return Separated(_without_providers(worker, engine, read_saved(worker, engine, environ)))
    address = address_of(identity, engine)
    keyed = any(engine.env.get(name) or name in engine.secrets for name in identity.keys)
    if not (address or keyed):
        return Separated(worker)
    saved = read_saved(worker, engine, environ)
    if not address and not _is_for_the_maker(worker, engine, saved):
        return Separated(worker)
    same = _site(address or worker.endpoint) == _site(saved.address or worker.endpoint)
    if same and not keyed:
        return Separated(worker)
    login = engine.login or (not keyed and _site(address) == _site(worker.endpoint))
    variables = [*identity.address, *identity.keys, *identity.headers, *([] if same else identity.models)]
    env = {name: "" for name in variables if "*" not in name}
    if worker.endpoint_variable and worker.endpoint and not address:
        env[worker.endpoint_variable] = worker.endpoint
    if worker.key_variables and engine.env.get(worker.endpoint_variable or "") and not (keyed or login):
        env[worker.key_variables[0]] = NO_KEY
    drop = [*identity.settings, *(f"env.{name}" for name in variables), *([] if same else identity.model_settings)]
    return Separated(_less(worker, drop, identity.files, login), env, True)


def pin(separated: Separated, env: Mapping[str, str]) -> Switch:
    """For a CLI in which a repository's settings win over variables: the same again, in a file that wins over those."""
    identity = separated.worker.identity
    if not (identity and identity.pin and separated.pins):
        return Switch()
    own = {"env": {name: env[name] for name in separated.env}}
    return replace(identity.pin, settings={name: values | own for name, values in identity.pin.settings.items()})


def _is_for_the_maker(worker: Worker, engine: Engine, saved: Saved) -> bool:
    """Of a key that comes without an address. A guess could send it to a stranger, so a doubt is refused."""
    if not saved.address or "://" not in saved.address or _site(saved.address) == _site(worker.endpoint):
        return True
    if saved.keyed == bool(worker.endpoint):  # each has its own key; or there is just one address, and one key
        return saved.keyed
    how = f"{worker.endpoint_variable} in its `env`" if worker.endpoint_variable else "its `args`"
    raise VivaError(
        "UNAVAILABLE",
        f"engine {engine.id} has a key and no address, while {worker.name}'s own settings name {_site(saved.address)}",
        f"Say where the key may go, with {how}, or make the engine anew with `vivactl engine add`.",
    )


def _refuse_a_mix(worker: Worker, engine: Engine, environ: Mapping[str, str]) -> None:
    """For an agent whose files Viva cannot take apart. In Hermes, the `.env` even wins over the engine's variables."""
    own = [found for name in (*engine.env, *engine.secrets) if (found := _OF_A_PROVIDER.fullmatch(name))]
    for folder in worker.folders if own else ():
        if folder.variable in engine.env:  # that folder was chosen for this engine
            continue
        owners = owner_folder(folder, environ)
        dotenv = settings.read_dotenv(owners / ".env") if ".env" in folder.keep else {}
        files = [*folder.keep, *(file.name for file in folder.settings), *(folder.login.files if folder.login else ())]
        is_set_up = any((owners / name).is_file() for name in files if not name.endswith(".md"))
        for found in own:
            meets_a_key = found[2] == "BASE_URL" and is_set_up and not engine.login
            if meets_a_key or dotenv.keys() & {found[0], f"{found[1]}_BASE_URL"}:
                raise VivaError(
                    "UNAVAILABLE",
                    f"engine {engine.id} sets {found[0]}, which {worker.name} would mix with its own in {owners}",
                    f"Give the engine a folder of its own, with {folder.variable} in its `env`.",
                )


def _without_providers(worker: Worker, engine: Engine, saved: Saved) -> Worker:
    """For a CLI that keeps several providers side by side. Only those that the engine sets up are left out."""
    table = worker.identity.providers if worker.identity else None
    own: dict[str, str | None] = {}  # each provider, and the variable that holds its key
    for name in (*engine.env, *engine.secrets):
        if found := _OF_A_PROVIDER.fullmatch(name):
            own[_PROVIDER_VARIABLES.get(name) or found[1].lower().replace("_", "-")] = name
    for value in engine.env.values():  # as in OPENCODE_CONFIG_CONTENT
        with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
            own |= {name: None for name, entry in json.loads(value)[table].items() if _has_identity(entry)}
    if used := (engine.model or "").rpartition("/")[0].partition("/")[0]:
        own = {used: own[used]} if used in own else {}
    entries = {name: settings.lookup(saved.values, f"{table}.{name}") for name in own}
    # An entry that asks for the engine's variable is the address that this key was given for.
    drop = [name for name, entry in entries.items() if _has_identity(entry) and (own[name] or "\0") not in repr(entry)]
    return _less(worker, [f"{table}.{name}" for name in drop], [], engine.login or not own.keys() & saved.logins)


def _has_identity(entry: object) -> bool:
    return bool(re.search(r"'(base_?url|api|api_?key|headers)':", repr(entry), re.IGNORECASE))


def _less(worker: Worker, drop: list[str], files: list[str], login: bool) -> Worker:
    folders = [
        replace(
            folder,
            keep=[pattern for pattern in folder.keep if pattern not in files],
            settings=[replace(file, drop=file.drop + drop) for file in folder.settings],
            login=folder.login if login else None,
        )
        for folder in worker.folders
    ]
    return replace(worker, folders=folders)


def _site(address: str | None) -> str | None:
    """The address without any login or query that it holds."""
    with suppress(ValueError):
        if address and "://" in address:
            parts = urlsplit(address)
            return f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}{parts.path.rstrip('/')}"
    return address
