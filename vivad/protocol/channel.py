"""A channel is a way in for the owner other than the terminal: a process of its own, with a socket of its own."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from msgspec import Struct

from vivad.protocol.command import Command

Config = TypeVar("Config", bound=Struct)


@dataclass(frozen=True, eq=False)
class Channel(Generic[Config]):
    name: str  # as the journal gives it
    module: str  # the program, run with `python -m`
    config: type[Config]  # what the program is started with. It may hold secrets
    may: Mapping[Command[Any, Any], set[str]]  # all that it may ask, each with the arguments that it may give
    agents_only: bool = False  # its text never goes to a worker that would run it as a command
    confined_only: bool = False  # it names only registered repositories, and steers no run that was let out
    lingers: float = 0  # seconds that its process outlives the daemon, unless the next one's relieves it


class Greeting(Struct):
    """The one line that a channel's process prints: it is ready, or it cannot start."""

    problem: str | None = None
    hint: str = ""


def every_argument(*commands: Command[Any, Any]) -> dict[Command[Any, Any], set[str]]:
    return {command: set(command.arguments.__struct_fields__) for command in commands}
