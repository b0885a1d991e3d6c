"""Each request of the socket, with who may make it."""

from collections.abc import Iterator
from typing import Any

from reference.markdown import code, table
from vivad.protocol.command import Command
from vivad.protocol.table import declared_commands


def _row(it: Command[Any, Any]) -> tuple[str, ...]:
    needs = " and ".join(filter(None, (it.needs, it.also)))
    return code(it.name), needs, "yes" * it.tool, code(*it.arguments.__struct_fields__)


def page() -> Iterator[str]:
    yield "# Requests"
    yield "What the [socket](../protocol.md) takes. Its command `commands` gives a JSON Schema for each."
    yield table(["`command`", "Needs", "Over MCP", "`args`"], sorted(map(_row, declared_commands().values())))
