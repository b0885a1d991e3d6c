from typing import Any, Literal

from vivactl.client import Record, call
from vivactl.declare import shown
from vivactl.text import table

_COLUMNS = ("id", "name", "allowed_modes", "default_mode", "purpose", "tool", "available", "version", "path", "problem")


def _print(entries: list[Record]) -> None:
    names = [name for name in (*_COLUMNS, "model") if name in entries[0]]
    table(([entry[name] for name in names] for entry in entries), names)


@shown(_print)
def command(name: Literal["roles", "engines", "workers"]) -> Any:
    """List the roles, the engines, or the workers and what is installed of them."""
    return call("catalog", name=name)
