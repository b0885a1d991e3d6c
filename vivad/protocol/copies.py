"""A machine keeps a copy of each repository that the owner sends to it. `vivactl --machine` uses these."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from vivad.model.options import Arguments, about
from vivad.protocol.command import Command

CommitId = Annotated[str, Meta(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})\Z")]
OriginPath = Annotated[str, about("The repository's path on the machine that sends it.")]
SENT = "refs/viva/sent"  # a commit arrives under its own id here


class Copy(Struct):
    origin: str
    path: str
    has_work: bool


class Opening(Arguments):
    origin: OriginPath
    machine: Annotated[str, about("This machine's name there.")]
    object_format: Literal["sha1", "sha256"]
    commits: list[CommitId]


class Opened(Struct):
    path: str
    missing: list[CommitId]


class Tips(Struct):
    """A branch's commit in the original, and as last fetched from its remote. With neither, the branch is gone."""

    own: CommitId | None = None
    fetched: CommitId | None = None


class Update(Arguments):
    origin: OriginPath
    branches: dict[str, Tips]
    default: str
    remote: str | None = None
    head: Annotated[str | None, about("The branch or commit to check out. Default: the same as before.")] = None
    user_name: str | None = None
    user_email: str | None = None
    folder: str = ""


class Updated(Struct):
    folder: str  # the one asked for, or the nearest above it that the checkout has


LIST = Command("copy.list", Arguments, list[Copy], "The repositories sent from another machine.", tool=False)
OPEN = Command("copy.open", Opening, Opened, "Make a repository's copy, and say which commits it lacks.", tool=False)
UPDATE = Command("copy.update", Update, Updated, "Move a copy's branches to commits that have arrived.", tool=False)
