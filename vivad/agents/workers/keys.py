"""An engine's keys, and the values that must not be shown."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from vivad.agents.catalog.records import Catalog, Engine, Secret
from vivad.agents.workers.settings import named_texts
from vivad.model.errors import VivaError

MAX_KEY_BYTES = 64 << 10
# Redacting a value such as "1" or "none" would garble every log.
MIN_SECRET_LENGTH = 8
_SECRET_NAME = re.compile(
    r"(?<!env_)(?<!env)key$|token$|secret|password|authorization|^access$|^refresh$", re.IGNORECASE
)
_path = lru_cache(maxsize=256)(Path)  # every launch names the same few dozen, and parsing them is slow


def expand(path: str, environ: Mapping[str, str]) -> Path:
    """`path`, with a leading `~` read as the owner's home."""
    return _path(f"{environ.get('HOME') or Path.home()}{path[1:]}" if path.startswith("~/") else path)


def key_files(engine: Engine, environ: Mapping[str, str]) -> list[Path]:
    return [expand(secret.file, environ) for secret in engine.secrets.values() if secret.file]


def keys(engine: Engine, environ: Mapping[str, str]) -> dict[str, str]:
    """The engine's secrets by variable. A missing one is refused, or the CLI would bill whatever login it finds."""
    for name, value in engine.env.items():
        if named := re.fullmatch(r"\$\{(\w+)\}|\$([A-Z][A-Z0-9_]*)", value):
            raise VivaError(
                "INVALID",
                f"engine {engine.id} would send {value} itself as {name}: only `secrets` takes a variable",
                f'Move it there: "secrets": {{"{name}": {{"env": "{named[1] or named[2]}"}}}}.',
            )
    return {name: _key(engine, name, secret, environ) for name, secret in engine.secrets.items()}


def secret_values(engine: Engine, environ: Mapping[str, str]) -> list[str]:
    values = list(secrets_in(engine.env))
    for name, secret in engine.secrets.items():
        with suppress(VivaError):
            values.append(_key(engine, name, secret, environ))
    return values


def secrets_in(data: object) -> Iterator[str]:
    """The values in nested settings whose names mark them as secret."""
    for name, value in named_texts(data):
        if len(value) >= MIN_SECRET_LENGTH and _SECRET_NAME.search(name):
            yield value
        elif value.startswith("{"):  # as in OPENCODE_CONFIG_CONTENT
            with suppress(ValueError, RecursionError):
                yield from secrets_in(json.loads(value))


def _key(engine: Engine, name: str, secret: Secret, environ: Mapping[str, str]) -> str:
    if secret.file is None:
        value = environ.get(secret.env or "", "")
        cause = f"${secret.env} is not set for the daemon"
        hint = "Export it and run `vivactl daemon restart`, or take the secret from a file."
    else:
        path = expand(secret.file, environ)
        value = _read_key(path)
        cause, hint = f"{path} cannot be read or holds no key", "Save the key alone in that file."
    if not value:
        raise VivaError("UNAVAILABLE", f"engine {engine.id} needs {name}, but {cause}", hint)
    return value


def _read_key(path: Path) -> str:
    with suppress(OSError, UnicodeError):
        if os.path.isfile(path) and path.stat().st_size <= MAX_KEY_BYTES:
            key = path.read_text("utf-8-sig").strip()
            return "" if "\0" in key else key
    return ""


def engine_secrets(catalog: Catalog, environ: Mapping[str, str]) -> list[str]:
    return [value for engine in catalog.engines.values() for value in secret_values(engine, environ)]
