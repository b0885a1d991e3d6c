"""Binds the commands that `vivad.protocol` declares to the methods that handle them."""

from collections.abc import Awaitable, Callable, Iterable
from typing import Any, NamedTuple

from vivad.api.call import Call
from vivad.protocol.command import Args, Command, Reply

_Method = Callable[[Any, Call, Args], Reply | Awaitable[Reply]]


class Handler(NamedTuple):
    command: Command[Any, Any]
    function: Callable[[Call, Any], Any]


def handles(command: Command[Args, Reply]) -> Callable[[_Method[Args, Reply]], _Method[Args, Reply]]:
    """If the command `changes` anything, a plain method runs inside `call.commit`; an async one calls that, once."""

    def mark(method: _Method[Args, Reply]) -> _Method[Args, Reply]:
        vars(method)["command"] = command
        return method

    return mark


def bind(groups: Iterable[object]) -> dict[str, Handler]:
    return {
        method.command.name: Handler(method.command, getattr(group, name))
        for group in groups
        for name, method in vars(type(group)).items()
        if hasattr(method, "command")
    }
