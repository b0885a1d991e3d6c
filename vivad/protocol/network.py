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
    details="""
    A refused run gets a 403 that names the host. You find it in `refused_hosts`, in `why` and in the report. On Linux a
    run's localhost is its own, so a connection to your database there is just refused. It is recorded as 127.0.0.1:PORT
    if this machine listens there and the run does not come to serve it itself.

    Viva itself names no registry. If a first build lacks one, put the download in the setup command, such as `cargo
    fetch`: Cargo's is known only once you have downloaded a crate yourself. A host that a registry redirects to must be
    allowed too.
    """,
)
