"""What the commands' declarations share."""

import functools
import inspect
import os
import sys
from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

import typer

from vivactl.client import Refusal, call
from vivactl.text import print_json
from vivad.protocol.address import MESSAGE_LIMIT

Handler = TypeVar("Handler", bound=Callable[..., Any])
_KEYWORD = inspect.Parameter.KEYWORD_ONLY


def completer(command: str, key: str) -> Callable[[str], list[str]]:
    def complete(incomplete: str) -> list[str]:
        try:
            return [record[key] for record in call(command) if record[key].startswith(incomplete)]
        except Refusal:
            return []

    return complete


members, tasks, executions = (
    completer("member.list", "name"),
    completer("task.list", "id"),
    completer("executions", "id"),
)


def runs(incomplete: str) -> list[str]:
    return executions(incomplete) + tasks(incomplete)


AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]
RunId = Annotated[str, typer.Argument(metavar="ID", help="An execution, or a task.", autocompletion=runs)]
MaybeRunId = Annotated[str | None, typer.Argument(metavar="ID", help="An execution, or a task.", autocompletion=runs)]
TaskId = Annotated[str, typer.Argument(metavar="TASK", autocompletion=tasks)]
MemberName = Annotated[str, typer.Argument(metavar="NAME", autocompletion=members)]
TaskOption = Annotated[str | None, typer.Option(help="Only this task's.", autocompletion=tasks)]
Limit = Annotated[int | None, typer.Option(help="The most to list.")]
Wait = Annotated[bool, typer.Option("--wait", help="Wait for the result, and exit 0 only for success.")]
SpentGrant = Annotated[str | None, typer.Option(help="Inside a run: which grant to spend.")]
Repository = Annotated[str | None, typer.Option(help="Only this repository's.")]
Project = Annotated[str | None, typer.Option(help="Only this project's.")]
Workspace = Annotated[str | None, typer.Option(help="Only this workspace's.")]


def shown(
    render: Callable[[Any], object], ok: Callable[[Any], object] = lambda _: True
) -> Callable[[Handler], Handler]:
    """Give a command `--json`, and print what it returns. It exits with 1 unless the result is `ok`."""

    def decorate(handler: Handler) -> Any:
        @functools.wraps(handler)
        def command(*, as_json: bool, **arguments: Any) -> int:
            result = handler(**arguments)
            (print_json if as_json else render)(result)
            return 0 if ok(result) else 1

        return _with_parameters(
            command, handler, [inspect.Parameter("as_json", _KEYWORD, default=False, annotation=AsJson)]
        )

    return decorate


def with_options(declared: type, *, without: tuple[str, ...] = ()) -> Callable[[Handler], Handler]:
    """Give a command a flag for each field of one of the daemon's argument types. It gets those used, as `options`."""
    from msgspec.structs import fields

    known = [field for field in fields(declared) if field.name not in (*without, "env")]

    def decorate(handler: Handler) -> Any:
        @functools.wraps(handler)
        def command(**arguments: Any) -> Any:
            given = {field.name: arguments.pop(field.name) for field in known}
            options = {name: value for name, value in given.items() if value is not None and value is not False}
            if "allow" in options:
                options["allow"] = split(",".join(options["allow"]))
            if "prompt" in options:
                options["prompt"] = text_of(options["prompt"])
            if "pass_env" in options:
                options["env"] = variables(options["pass_env"])
            return handler(options=options, **arguments)

        return _with_parameters(command, handler, [_flag(field.name, field.type) for field in known])

    return decorate


def text_of(argument: str) -> str:
    """The text itself, or for `-` standard input, less a byte order mark."""
    if argument != "-":
        return argument
    return os.fsdecode(sys.stdin.buffer.read(MESSAGE_LIMIT + 1)).removeprefix("\ufeff")


def variables(names: list[str]) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name in names}


def split(listed: str) -> list[str]:
    return [item.strip() for item in listed.split(",") if item.strip()]


def usage(message: str) -> Refusal:
    return Refusal("USAGE", message, "Add --help to see how.")


def _flag(name: str, annotation: Any) -> inspect.Parameter:
    kind, *notes = get_args(annotation)
    help = next(note.description for note in notes if note.description)
    while get_origin(kind) not in (None, list, Literal):  # through `| None` and `Annotated`
        kind = get_args(kind)[0]
    completion = {"to": members, "member": members, "after": tasks}.get(name)
    option = typer.Option(f"--{name.replace('_', '-')}", help=help, autocompletion=completion)
    kind = bool if kind is bool else (list[str] if get_origin(kind) is list else kind) | None
    return inspect.Parameter(
        name, _KEYWORD, default=False if kind is bool else None, annotation=Annotated[kind, option]
    )


def _with_parameters(command: Any, handler: Callable[..., Any], added: list[inspect.Parameter]) -> Any:
    own = [
        each.replace(kind=_KEYWORD) for each in inspect.signature(handler).parameters.values() if each.name != "options"
    ]
    command.__signature__ = inspect.Signature([*own, *added])
    command.__annotations__ = {each.name: each.annotation for each in [*own, *added]}
    return command
