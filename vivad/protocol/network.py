"""`allow`."""

from typing import Annotated

from msgspec import Struct

from vivad.model.options import Arguments, about
from vivad.protocol.command import RUNS, Command, cli


class Allowing(Arguments):
    id: Annotated[str, about("An execution, or a task for its latest."), cli(positional=True, complete=RUNS)]
    hosts: Annotated[list[str], about("HOST[:PORT]. Default: all that it was refused."), cli(positional=True)] = []


class AllowedHosts(Struct):
    task_id: str
    repository: str | None  # None: they are allowed for the task alone
    hosts: list[str]


ALLOW = Command(
    "allow",
    Allowing,
    AllowedHosts,
    "Let a run reach hosts, at once and from now on: for its repository, or for its task if it has none.",
    changes=True,
    tool=False,
)
