"""Writes the pages of docs/reference from the declarations."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import typer
from msgspec import inspect

from vivactl.app import build
from vivad.model.settings import SETTINGS
from vivad.protocol import events
from vivad.protocol.command import Command
from vivad.protocol.table import declared_commands

_NOTE = "<!-- Written by `python scripts/reference_tables.py`. -->"
_WORDS = {"Str": "text", "Literal": "text", "Int": "integer", "Float": "number", "Bool": "boolean", "None": "null"}


def _kind(kind: inspect.Type) -> str:
    if isinstance(kind, inspect.UnionType):
        return " or ".join(map(_kind, kind.types))
    name = type(kind).__name__.removesuffix("Type")
    return "object" if name in ("Struct", "Dict") else _WORDS.get(name, name.lower())


def _event(event: type[events.EventData]) -> str:
    info = inspect.type_info(event)
    assert isinstance(info, inspect.StructType)
    fields = (f"`{it.encode_name}` ({_kind(it.type)}{'' if it.required else ', may be absent'})" for it in info.fields)
    return f"| `{event.type()}` | {', '.join(fields)} |"


def _default(value: object) -> str:
    text = msgspec.json.encode(value).decode().strip('"')
    return {"true": "on", "false": "off", "null": "none"}.get(text, text)


def _commands(command: Any, path: str) -> Iterator[str]:
    for name, each in sorted(getattr(command, "commands", {}).items()):
        yield from _commands(each, f"{path} {name}")
    if not hasattr(command, "commands"):
        words = [it.make_metavar(typer.Context(command)) for it in command.params if it.param_type_name == "argument"]
        yield f"## {' '.join([path, *words])}\n\n{command.help}\n"
        flags = [it for it in command.params if it.param_type_name == "option" and it.opts != ["--json"]]
        yield from (f"- `{', '.join(it.opts)}`{f': {it.help}' if it.help else ''}" for it in flags)
        yield from [""] * bool(flags)


def _request(it: Command[Any, Any]) -> str:
    arguments = ", ".join(f"`{name}`" for name in it.arguments.__struct_fields__)
    return f"| `{it.name}` | {' and '.join(filter(None, (it.needs, it.also)))} | {'yes' * it.tool} | {arguments} |"


def pages() -> dict[str, str]:
    kinds = (it for it in vars(events).values() if isinstance(it, type) and issubclass(it, events.EventData))
    tables = {
        "commands": [
            "All but `mcp`, `ui` and `attach` take `--json`.\n",
            *_commands(typer.main.get_command(build()), "vivactl"),
        ],
        "requests": [
            "What the [socket](../protocol.md) takes. Its command `commands` gives a JSON Schema for each.\n",
            "| `command` | Needs | Over MCP | `args` |\n|---|---|---|---|",
            *sorted(map(_request, declared_commands().values())),
        ],
        "events": [
            "`vivactl events` reads the journal. The [protocol](../protocol.md#events) has the common fields.\n",
            "| `type` | `data` |\n|---|---|",
            *sorted(_event(it) for it in kinds if it.__struct_config__.tag),
        ],
        "settings": [
            "`vivactl config set KEY VALUE` changes a setting at once. `none` lifts a limit.\n",
            "| Key | Default | Meaning |\n|---|---|---|",
            *sorted(f"| `{it.key}` | {_default(it.default)} | {it.about} |" for it in SETTINGS.values()),
        ],
    }
    return {f"{name}.md": "\n".join([f"# {name.title()}\n", f"{_NOTE}\n", *rows, ""]) for name, rows in tables.items()}


if __name__ == "__main__":
    for name, text in pages().items():
        (Path(__file__).parents[1] / "docs/reference" / name).write_text(text, "utf-8")
