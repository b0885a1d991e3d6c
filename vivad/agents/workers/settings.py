"""A run's settings files: the owner's, less what is personal, plus what the catalog sets."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import msgspec

from vivad.agents.catalog.cli_setup import SettingsFile
from vivad.model.errors import VivaError

MAX_BYTES = 64 << 20
_DOTENV = r"""(?m)^(?:export )?(\w+)[ \t]*=[ \t]*["']?([^\s"']+)"""
_YAML = r"""\b(\w+): +["']?([^\s"',{}]+)"""

Values = dict[str, Any]


def inherit(file: SettingsFile, sources: Iterable[Path], personal: bool) -> Values:
    values: Values = {}
    for source in sources:
        values = merge(values, read(source))
    if file.only is not None:
        values = {key: value for key, value in values.items() if key in file.only or key in file.personal}
    for key in file.drop + ([] if personal else file.personal):
        remove(values, key)
    return values


def read(path: Path) -> Values:
    """A broken file stops the run, which would otherwise go without the owner's deny rules."""
    import pyjson5

    try:
        if os.path.getsize(path) > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES >> 20} MiB")
        text = path.read_text("utf-8-sig").strip()
        values = msgspec.toml.decode(text) if path.suffix == ".toml" else pyjson5.decode(text or "{}")
        return msgspec.convert(values, Values)
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, RecursionError, pyjson5.Json5Exception) as error:
        # The JSON reader's error also carries all that it had read, keys included.
        cause = getattr(error, "message", error)
        raise VivaError("UNAVAILABLE", f"{path} cannot be read: {cause}", "Correct that file and try again.") from None


def read_dotenv(path: Path) -> dict[str, str]:
    return dict(assignments(path))


def assignments(path: Path) -> list[tuple[str, str]]:
    """The names in a `.env` or, at any depth, a YAML file, each with the first word of its value."""
    try:
        return re.findall(_YAML if path.suffix == ".yaml" else _DOTENV, path.read_text("utf-8-sig", "replace"))
    except OSError:
        return []


def encode(name: str, values: Values) -> bytes:
    return msgspec.toml.encode(values) if name.endswith(".toml") else json.dumps(values, indent=2).encode()


def merge(below: Values, above: Values) -> Values:
    """Tables merge and lists add up, so that Viva's deny rules join the owner's."""
    merged = dict(below)
    for key, value in above.items():
        old = merged.get(key)
        if isinstance(old, dict) and isinstance(value, dict):
            value = merge(old, value)
        elif isinstance(old, list) and isinstance(value, list):
            value = old + value
        merged[key] = value
    return merged


def lookup(values: Values, key: str) -> object:
    found: object = values
    for part in key.split("."):
        found = found.get(part) if isinstance(found, dict) else None
    return found


def named_texts(data: object) -> Iterator[tuple[str, str]]:
    """Each text in nested settings, with the name that it stands under."""
    if isinstance(data, list):
        for item in data:
            yield from named_texts(item)
    elif isinstance(data, dict):
        for name, value in data.items():
            yield from [(name, value)] if isinstance(value, str) else named_texts(value)


def remove(values: Values, key: str) -> None:
    parent, _, last = key.rpartition(".")
    table = lookup(values, parent) if parent else values
    if isinstance(table, dict):
        for name in [name for name in table if fnmatchcase(name, last)] if "*" in last else [last]:
            table.pop(name, None)
