"""Fills a sentence with figures from the code: `{vivad.runs.queue.QUEUE_LIMIT}`, `{….MESSAGE_LIMIT:bytes}`."""

import pkgutil
import re
from typing import Any

import msgspec
from msgspec import inspect

_UNITS = {
    "": [(1, "")],
    "bytes": [(1 << 30, " GiB"), (1 << 20, " MiB"), (1 << 10, " KiB"), (1, " bytes")],
    "seconds": [(86400, " days"), (3600, " hours"), (60, " minutes"), (1, " seconds")],
}


def _bound(kind: inspect.Type) -> float:
    if isinstance(kind, inspect.Metadata):
        return _bound(kind.type)
    if isinstance(kind, inspect.UnionType):
        return _bound(kind.types[0])
    return getattr(kind, "max_length", None) or kind.le


def _number(name: str) -> float:
    """A constant or an entry of a dict, or else the upper bound of an annotated type or of a struct's field."""
    outer, _, last = name.rpartition(".")
    owner: Any = pkgutil.resolve_name(outer)
    if isinstance(owner, type) and issubclass(owner, msgspec.Struct):
        value = {field.name: field.type for field in msgspec.structs.fields(owner)}[last]
    else:
        value = owner[last] if isinstance(owner, dict) else getattr(owner, last)
    return value if isinstance(value, int | float) else _bound(inspect.type_info(value))


def spelt(number: float, unit: str = "") -> str:
    size, word = next((it for it in _UNITS[unit] if number % it[0] == 0), _UNITS[unit][-1])
    return f"{number / size:,.12g}{word.removesuffix('s') if number == size else word}"


def filled(text: str) -> str:
    return re.sub(r"\{(viva\w+(?:\.\w+)+):?(\w*)\}", lambda found: spelt(_number(found[1]), found[2]), text)
