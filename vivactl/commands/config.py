"""Read and change settings."""

from typing import Annotated, Any

import typer

from vivactl.client import Record, call
from vivactl.declare import completer, shown
from vivactl.text import say, table

app = typer.Typer()
Key = Annotated[str, typer.Argument(autocompletion=completer("config.list", "key"))]


def _value(setting: Record) -> str:
    value = setting["value"]
    return "none" if value is None else ("on" if value else "off") if isinstance(value, bool) else str(value)


@app.command("list")
@shown(lambda settings: table(((s["key"], _value(s), s["about"]) for s in settings), ("key", "value", "meaning")))
def list_() -> Any:
    """Every setting."""
    return call("config.list")


@app.command()
@shown(lambda setting: say(_value(setting)))
def get(key: Key) -> Any:
    """One setting's value."""
    return call("config.get", key=key)


@app.command("set")
@shown(lambda setting: say(f"{setting['key']} is now {_value(setting)}. {setting['note'] or ''}".strip()))
def set_(key: Key, value: str) -> Any:
    """Change a setting; `none` lifts a limit."""
    return call("config.set", key=key, value=value)
