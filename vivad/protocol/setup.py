"""The daemon's part of `init`, `doctor` and `backup`."""

from typing import Annotated, Literal

from msgspec import Struct

from vivad.model.options import Arguments, about
from vivad.protocol.command import Command
from vivad.protocol.member import MemberView


class Shell(Arguments):
    env: Annotated[dict[str, str] | None, about("The environment of the owner's shell.")] = None


class Team(Struct):
    members: list[MemberView]
    added: list[str]


class Finding(Struct):
    """A problem stops work, a warning may, and a note is a choice that the owner has."""

    check: str
    status: Literal["ok", "note", "warning", "problem"]
    detail: str
    fix: str | None = None


class Backup(Struct):
    path: str


class ListedBackup(Backup):
    name: str
    at: str
    bytes: int


class RestoredBackup(ListedBackup):
    replaced: str


STARTERS = Command(
    "member.starters",
    Arguments,
    Team,
    "Add the starter members that the installed agent CLIs allow.",
    changes=True,
    tool=False,
)
DOCTOR = Command("doctor", Shell, list[Finding], "Check the machine, the team and the notifications.", tool=False)
SELF_TEST = Command(
    "doctor.self_test", Arguments, list[Finding], "Try on this machine what a run can and cannot do.", tool=False
)
BACKUP = Command(
    "backup.take", Arguments, Backup, "Back the database up now. It stays until you delete its file.", tool=False
)
