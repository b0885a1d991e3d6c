"""Tables, and values and types as the reference spells them."""

from collections.abc import Iterable

import msgspec
from msgspec import inspect

_WORDS = {"Str": "text", "Literal": "text", "Int": "integer", "Float": "number", "Bool": "boolean", "None": "null"}


def table(heads: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    def line(cells: Iterable[object]) -> str:
        return "| " + " | ".join(str(cell).replace("|", "\\|") for cell in cells) + " |"

    heads = list(heads)
    return "\n".join([line(heads), "|---" * len(heads) + "|", *map(line, rows)])


def code(*names: object) -> str:
    return ", ".join(f"`{name}`" for name in names if name is not None)


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def kind_of(kind: inspect.Type) -> str:
    if isinstance(kind, inspect.Metadata):
        return kind_of(kind.type)
    if isinstance(kind, inspect.UnionType):
        return " or ".join(map(kind_of, kind.types))
    name = type(kind).__name__.removesuffix("Type")
    return "object" if name in ("Struct", "Dict") else _WORDS.get(name, name.lower())
