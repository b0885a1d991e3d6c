"""Writes docs/reference/events.md and settings.md from the declarations."""

from pathlib import Path

import msgspec
from msgspec import inspect

from vivad.model.settings import SETTINGS
from vivad.protocol import events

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


def pages() -> dict[str, str]:
    kinds = (it for it in vars(events).values() if isinstance(it, type) and issubclass(it, events.EventData))
    tables = {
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
