"""Each command of `vivactl`, with its whole help."""

from collections.abc import Iterator
from inspect import cleandoc
from typing import Any

import typer

from vivactl.app import build


def _sections(command: Any, path: str) -> Iterator[str]:
    if hasattr(command, "commands"):
        for name, each in sorted(command.commands.items()):
            yield from _sections(each, f"{path} {name}")
        return
    words = [it.make_metavar(typer.Context(command)) for it in command.params if it.param_type_name == "argument"]
    flags = [it for it in command.params if it.param_type_name == "option" and it.opts != ["--json"]]
    yield f"## {' '.join([path, *words])}"
    yield cleandoc(command.help).replace("\b\n", "")
    yield "\n".join(f"- `{', '.join(it.opts)}`{f': {it.help}' if it.help else ''}" for it in flags)


def page() -> Iterator[str]:
    yield "# Commands"
    yield "All but `mcp`, `ui` and `attach` take `--json`."
    yield from _sections(typer.main.get_command(build()), "vivactl")
