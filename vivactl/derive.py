"""Commands of the command line, made from their declarations in `vivad.protocol`."""

import os
import sys
from collections.abc import Callable
from inspect import Parameter, Signature, signature
from types import NoneType, UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

import msgspec
import typer

from vivactl.client import Refusal, call, typed
from vivactl.text import print_json
from vivad.model.options import Arguments
from vivad.protocol.address import MESSAGE_LIMIT
from vivad.protocol.command import MEMBERS, TASKS, Command

Reply = TypeVar("Reply")
Function = Callable[..., Any]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]
_RUN_OPTIONS: dict[str, dict[str, Any]] = {
    "to": {"complete": MEMBERS},
    "review": {"complete": MEMBERS},
    "after": {"complete": TASKS},
    "allow": {"commas": True},
    "prompt": {"stdin": True},
}


def prints(
    declared: Command[Any, Reply], group: typer.Typer | None = None, ok: Callable[[Reply], object] = lambda _: True
) -> Callable[[Callable[[Reply], object]], Callable[[Reply], object]]:
    """Make a whole command of the function that prints its reply. It exits with 1 unless the reply is `ok`.

    In a `group` it takes the last word of its name, and the function stays as it is, so these can be stacked.
    """

    def decorate(render: Callable[[Reply], object]) -> Any:
        @takes(declared.arguments)
        def command(given: dict[str, Any], as_json: AsJson = False) -> int:
            sent = call(declared.name, **given)
            reply = typed(declared, sent)
            print_json(sent) if as_json else render(reply)
            return 0 if ok(reply) else 1

        command.__doc__ = declared.help
        if group is None:
            return command
        group.command(declared.name.rpartition(".")[2].replace("_", "-"))(command)
        return render

    return decorate


def shown(
    render: Callable[[Reply], object], ok: Callable[[Reply], object] = lambda _: True, help: str | None = None
) -> Callable[[Callable[..., Reply]], Function]:
    """For a command that is more than one request: give it `--json`, and print what it returns."""

    def decorate(function: Callable[..., Reply]) -> Function:
        def command(*, as_json: bool, **own: Any) -> int:
            result = function(**own)
            print_json(msgspec.to_builtins(result)) if as_json else render(result)
            return 0 if ok(result) else 1

        function.__doc__ = help or function.__doc__
        added = Parameter("as_json", Parameter.KEYWORD_ONLY, default=False, annotation=AsJson)
        return _like(function, command, [*signature(function).parameters.values(), added])

    return decorate


def takes(
    arguments: type[Arguments], *, without: tuple[str, ...] = (), optional: tuple[str, ...] = ()
) -> Callable[[Callable[..., Reply]], Callable[..., Reply]]:
    """Give a function, beside its own parameters, a flag or a positional for each of the declared arguments.

    Its first parameter receives them: as that type if it is named `args`, or else as a dict of those that were given.
    """
    flags = [Flag(field) for field in msgspec.structs.fields(arguments) if field.name not in without]
    flags = [flag for flag in flags if not flag.marks.get("hidden") and get_origin(flag.kind) is not dict]

    def decorate(function: Callable[..., Reply]) -> Callable[..., Reply]:
        first, *own = signature(function).parameters.values()

        def command(**values: Any) -> Reply:
            given = {flag.name: flag.read(value) for flag in flags if (value := values.pop(flag.name)) is not None}
            if "env" in arguments.__struct_fields__ and (
                names := given.get("pass_env", []) + given.get("setup_env", [])
            ):
                given["env"] = variables(names)
            return function(arguments(**given) if first.name == "args" else given, **values)

        return _like(function, command, [*(flag.parameter(flag.name in optional) for flag in flags), *own])

    return decorate


class Flag:
    """One argument, as the command line takes it. Its marks are those of `vivad.protocol.command.cli`."""

    def __init__(self, field: msgspec.structs.FieldInfo) -> None:
        self.name, self.required, self.kind = field.name, field.required, field.type
        self.marks: dict[str, Any] = dict(_RUN_OPTIONS.get(field.name, {}))
        while (origin := get_origin(self.kind)) in (Annotated, Union, UnionType):  # the outermost mark wins
            self.kind, *notes = (each for each in get_args(self.kind) if each is not NoneType)
            for note in reversed(notes) if origin is Annotated else ():
                marks = {"help": note.description, **(note.extra or {})}
                self.marks = {name: value for name, value in marks.items() if value} | self.marks

    def parameter(self, optional: bool) -> Parameter:
        mark, kind = self.marks.get, self.kind
        settings: dict[str, Any] = {
            "help": " ".join(f"{mark('help', '')} {mark('details', '')}".split()) or None,
            "metavar": mark("metavar", "A,B" if mark("commas") else None),
            "autocompletion": completer(self.marks["complete"]) if mark("complete") else None,
        }
        if self.name.endswith("cost"):
            settings |= {"parser": amount, "metavar": "USD"}
        names = mark("flag", f"--{self.name.replace('_', '-')}").split()
        how = typer.Argument(**settings) if mark("positional") else typer.Option(*names, **settings)
        if get_origin(kind) is list:
            kind = list[str]
        default = Parameter.empty if self.required and not optional else None
        return Parameter(self.name, Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind | None, how])

    def read(self, value: Any) -> Any:
        if self.marks.get("commas"):
            return split(",".join(value)) if isinstance(value, list) else value
        return text_of(value) if self.marks.get("stdin") else value


def completer(lists: str) -> Callable[[str], list[str]]:
    def complete(incomplete: str) -> list[str]:
        sources = [each.split(":") for each in lists.split()]
        try:
            return [row[key] for command, key in sources for row in call(command) if row[key].startswith(incomplete)]
        except Refusal:
            return []

    return complete


def text_of(argument: str) -> str:
    """The text itself, or for `-` standard input, less a byte order mark."""
    if argument != "-":
        return argument
    return os.fsdecode(sys.stdin.buffer.read(MESSAGE_LIMIT + 1)).removeprefix("\ufeff")


def amount(text: str) -> float:
    """Of US dollars: `10` or `$10`."""
    return float(text.strip().lstrip("$＄"))


def variables(names: list[str]) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name in names}


def split(listed: str) -> list[str]:
    return [item.strip() for item in listed.split(",") if item.strip()]


def usage(message: str) -> Refusal:
    return Refusal("USAGE", message, "Add --help to see how.")


def _like(function: Function, command: Any, parameters: list[Parameter]) -> Function:
    command.__name__, command.__doc__ = function.__name__, function.__doc__
    command.__signature__ = Signature([each.replace(kind=Parameter.KEYWORD_ONLY) for each in parameters])
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    return command  # type: ignore[no-any-return]
