"""Each request of the socket, with who may make it."""

import sys
from collections.abc import Iterator
from typing import Any

from msgspec.structs import FieldInfo, fields

from reference.comments import described, meanings
from reference.markdown import code, table
from vivad.model import options
from vivad.protocol.channel import Channel
from vivad.protocol.command import Command
from vivad.protocol.pool import channel_of
from vivad.protocol.table import declared_commands


def _argument(field: FieldInfo) -> str:
    if field.required:
        return f"**{code(field.name)}**"
    telling = field.default and isinstance(field.default, str | int | float)
    return code(field.name) + (f" ({field.default})" if telling else "")


def _row(it: Command[Any, Any]) -> tuple[str, ...]:
    needs = " and ".join(filter(None, (it.needs, it.also)))
    return code(it.name), needs, "yes" * it.tool, ", ".join(map(_argument, fields(it.arguments)))


def _channels() -> dict[str, Channel[Any]]:
    modules = (module for name, module in list(sys.modules.items()) if name.startswith("vivad.protocol."))
    values = [value for module in modules for value in vars(module).values()]
    values += [each for value in values if isinstance(value, dict) for each in value.values()]
    return {value.name: value for value in [*values, channel_of("MACHINE")] if isinstance(value, Channel)}


def _allowed(channel: Channel[Any]) -> str:
    def request(it: Command[Any, Any], names: set[str]) -> str:
        every = names == set(it.arguments.__struct_fields__)
        return code(it.name) + ("" if every else f" ({', '.join(sorted(names)) or 'none'})")

    return ", ".join(sorted(request(*each) for each in channel.may.items())) or "None"


def page() -> Iterator[str]:
    yield "# Requests"
    yield "What the [socket](protocol.md#the-socket) takes. `commands` lists the caller's, each with a JSON Schema."
    yield "`anyone` is the owner or a run, and `execution` only a run. A run needs a grant for these actions:"
    yield meanings("Action", described(options, "Action"))
    yield f"No grant lets a run give {code(*sorted(options.OWNERS_OPTIONS))}."
    yield "Bold arguments are required, and a default stands in brackets."
    yield table(["`command`", "Needs", "Over MCP", "`args`"], sorted(map(_row, declared_commands().values())))
    yield "## Channels"
    yield "A channel may make these requests and no others. Brackets hold the only arguments that it may give."
    yield table(["Channel", "Requests"], ((name, _allowed(it)) for name, it in sorted(_channels().items())))
