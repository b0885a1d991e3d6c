"""Each command of `vivactl`, with its whole help. The options of a run are listed once."""

from collections.abc import Iterator
from inspect import cleandoc
from typing import Any

import typer

from reference.markdown import code
from vivactl.app import build
from vivad.model.options import RunOptions

_INTRODUCTION = """\
Every command that does not take over the terminal takes `--json` after its name, and then prints one JSON value.
`events --follow` and `mcp` print one on each line. See also the [exit codes](protocol.md#errors-and-exit-codes).

A name, or the unique start of an id, serves as the id. An id's first letter tells its kind, such as `t` for a task and
`x` for an execution. A text may be `-` for standard input. Durations read `90s`, `15m`, `1h30m` or `2d`. Output fits
the terminal and honours `NO_COLOR`. [Requests](requests.md) has the defaults of `--limit` and its like.

`vivactl --install-completion` sets up bash, zsh or fish, and `--show-completion` prints the script. Tab then completes
commands and options and, while the daemon runs, members, schedules, settings and recent ids."""


def _flags(command: Any) -> dict[str, str]:
    flags = (it for it in command.params if it.param_type_name == "option" and it.opts != ["--json"])
    return {", ".join(it.opts): " ".join(filter(None, (it.help, _choices(it)))) for it in flags}


def _choices(option: Any) -> str | None:
    choices = getattr(option.type, "choices", None)
    return f"One of {code(*choices)}." if choices else None


def _listed(helps: dict[str, str]) -> str:
    return "\n".join(f"- `{name}`{f': {text}' if text else ''}" for name, text in helps.items())


def _sections(command: Any, path: str, shared: dict[str, str]) -> Iterator[str]:
    if hasattr(command, "commands"):
        for name, each in sorted(command.commands.items()):
            yield from _sections(each, f"{path} {name}", shared)
        return
    arguments = (it for it in command.params if it.param_type_name == "argument")
    words, flags = {it.make_metavar(typer.Context(command)): it.help for it in arguments}, _flags(command)
    yield f"## {' '.join([path, *words])}"
    yield cleandoc(command.help).replace("\b\n", "")
    if len(flags.items() & shared.items()) > len(shared) / 2:
        lacking = code(*(name for name in shared if name not in flags))
        yield f"It takes the [options of a run](#options-of-a-run){f', but for {lacking}' if lacking else ''}."
        flags = {name: text for name, text in flags.items() if shared.get(name) != text}
    yield _listed({word: text for word, text in words.items() if text} | flags)


def page() -> Iterator[str]:
    root = typer.main.get_command(build())
    of_a_run = {f"--{name.replace('_', '-')}" for name in RunOptions.__struct_fields__}
    shared = {name: text for name, text in _flags(root.commands["dispatch"]).items() if name in of_a_run}
    yield from ("# Commands", _INTRODUCTION)
    yield from ("## Options of a run", _listed(shared))
    yield from _sections(root, "vivactl", shared)
