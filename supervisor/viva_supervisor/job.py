"""What goes into the supervisor, and what comes out."""

from pathlib import Path
from typing import NamedTuple

import msgspec

from viva_supervisor.own_home import OwnHome
from viva_supervisor.platform import NATIVE, Platform
from viva_supervisor.rules import Rule

OUTPUT = "output.log"


class Fence(NamedTuple):
    """A confined job's network ends at the proxy."""

    proxy: Path  # its folder
    policy: bytes  # may hold secrets
    ports: list[int]  # those of loopback that it may reach, where it cannot have a loopback of its own


class Job(msgspec.Struct, frozen=True):
    """One command, to be run at most once."""

    folder: Path  # exists, serves this job alone, and is out of its reach
    argv: list[str]
    env: dict[str, str]  # may hold secrets, so it is put in no argument and no file
    cwd: Path
    stdin: Path | None
    rules: list[Rule] | None  # None: no sandbox
    output_limit: int  # bytes, rounded up to 512
    sockets: list[Path] = []
    home: OwnHome | None = None
    fence: Fence | None = None
    platform: Platform = NATIVE
    small_profile: bool = False  # for Seatbelt


class Identity(NamedTuple):
    """Names one process for ever, which a pid alone does not."""

    pid: int
    start: str
    boot: str


class Ending(NamedTuple):
    """What the launcher recorded. A command killed by signal N has the code 128 + N."""

    exit_code: int | None  # None: no result was recorded
    at: float | None
    overflowed: bool = False  # output was lost, to the job's limit or to a full disk


class Sighting(NamedTuple):
    """One row of the system's process table."""

    pid: int
    start: str
    parent: int
    session: int
    zombie: bool
