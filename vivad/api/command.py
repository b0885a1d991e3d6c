"""A command is declared once, with its typed arguments and the authority that it needs."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeVar

from vivad.model.options import Action, Arguments
from vivad.protocol.command import Command as Declared

# "anyone" lets executions in as well as the owner; what they may then see is settled by the lookups of `Call`.
Needs = Literal["owner", "anyone", "execution"] | Action
_Handler = TypeVar("_Handler", bound=Callable[[Any, Any, Any], object])


@dataclass(frozen=True)
class Command:
    name: str
    handler: Callable[..., Any]
    arguments: type[Arguments]
    needs: Needs
    changes: bool
    owners_options: frozenset[str]
    tool: bool
    also: Action | None = None

    @property
    def description(self) -> str:
        return inspect.getdoc(self.handler) or ""


class Id(Arguments):
    id: str


COMMANDS: dict[str, Command] = {}


def command(
    name: str,
    *,
    needs: Needs = "owner",
    changes: bool = False,
    owners_options: frozenset[str] = frozenset(),
    tool: bool = True,
    also: Action | None = None,
) -> Callable[[_Handler], _Handler]:
    """Declare `handler(call, args)`. The annotation of `args` gives the arguments, and the docstring the help.

    With `changes`, a plain handler runs inside `call.commit`; an async one calls that itself, once.
    `owners_options` names arguments that an execution may not give. `tool` offers the command over MCP.
    `also` is a second action that it needs.
    """

    def declare(handler: _Handler) -> _Handler:
        arguments = inspect.get_annotations(handler, eval_str=True)["args"]
        COMMANDS[name] = Command(name, handler, arguments, needs, changes, owners_options, tool, also)
        return handler

    return declare


def handles(it: Declared[Any, Any]) -> Callable[[_Handler], _Handler]:
    """Bind a method to a command that `vivad.protocol` declares."""

    def declare(handler: _Handler) -> _Handler:
        handler.__doc__ = it.description
        terms = it.arguments, it.needs, it.changes, it.owners_options, it.tool, it.also
        COMMANDS[it.name] = Command(it.name, handler, *terms)
        return handler

    return declare


def bind(handlers: Iterable[object]) -> dict[str, Command]:
    """The commands that these objects' methods declare."""
    declared = {each.handler: each for each in COMMANDS.values()}
    return {
        declared[method].name: replace(declared[method], handler=getattr(group, name))
        for group in handlers
        for name, method in vars(type(group)).items()
        if callable(method) and method in declared
    }
