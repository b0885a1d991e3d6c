"""The fields of a struct, as a table."""

from collections.abc import Iterator

import msgspec
from msgspec import inspect

from reference.comments import fields_of
from reference.markdown import as_json, code, kind_of, table


def _type(kind: inspect.Type) -> str:
    match kind:
        case inspect.UnionType():
            return " or ".join(_type(each) for each in kind.types if not isinstance(each, inspect.NoneType))
        case inspect.LiteralType():
            return code(*kind.values)
        case inspect.ListType():
            return f"list of {_type(kind.item_type)}"
        case inspect.DictType() if not isinstance(kind.value_type, inspect.AnyType):
            return f"map to {_type(kind.value_type)}"
        case inspect.StructType() if kind.cls.__module__.startswith("vivad.agents.catalog"):
            return f"[{kind.cls.__name__}](#{kind.cls.__name__.lower()})"
    return kind_of(kind)


def _default(field: inspect.Field) -> str:
    if field.required:
        return "required"
    telling = isinstance(field.default, str | int | float) and field.default != ""
    return code(as_json(field.default)) if telling else ""


def field_table(struct: type[msgspec.Struct], *, defaults: bool = True, every: bool = True) -> str:
    about = fields_of(struct, every=every)
    rows = (
        [code(it.encode_name), _type(it.type), *[_default(it)] * defaults, about[it.name]]
        for it in inspect.type_info(struct).fields
        if it.name in about
    )
    return table(["Field", "Type", *["Default"] * defaults, "Meaning"], rows)


def within(kind: inspect.Type) -> Iterator[type[msgspec.Struct]]:
    """The structs in a type, outermost first."""
    match kind:
        case inspect.StructType():
            yield kind.cls
            inner = [field.type for field in kind.fields]
        case inspect.UnionType():
            inner = kind.types
        case inspect.ListType(item_type=each) | inspect.DictType(value_type=each):
            inner = [each]
        case _:
            inner = []
    for each in inner:
        yield from within(each)
