"""A machine keeps a copy of each repository that the owner sends to it. `vivactl --machine` uses these."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from vivad.model.options import Arguments, about
from vivad.model.origin import TakenPull
from vivad.protocol.command import Command
from vivad.protocol.github import FromIssue
from vivad.protocol.pr import FromPull
from vivad.protocol.task import TaskView

CommitId = Annotated[str, Meta(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})\Z")]
OriginPath = Annotated[str, about("The repository's path on the machine that sends it.")]
SENT = "refs/viva/sent"  # a commit arrives under its own id here
INCOMING = ".git/viva/incoming"  # and Git LFS files in its lfs/objects, to be checked


class Copy(Struct):
    origin: str
    path: str
    has_work: bool


class Opening(Arguments):
    origin: OriginPath
    machine: Annotated[str, about("This machine's name there.")]
    object_format: Literal["sha1", "sha256"]
    commits: list[CommitId]
    submodule: Annotated[list[str], about("They are this submodule's: its name, after those around it.")] = []
    large_files: Annotated[list[CommitId], about("The ids of Git LFS files.")] = []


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
    pulls: Annotated[dict[str, CommitId], about("Heads of pull requests, by their refs on the remote.")] = {}
    left_out: Annotated[list[str], about("Submodules that are not wanted.")] = []


class Updated(Struct):
    folder: str  # the one asked for, or the nearest above it that the checkout has


class ReadIssue(Struct):
    host: str
    owner: str
    repo: str
    number: int
    title: str
    thread: str


class IssueToOpen(Arguments):
    asked: FromIssue
    issue: ReadIssue


class PullToOpen(Arguments):
    asked: FromPull
    pull: TakenPull


LIST = Command("copy.list", Arguments, list[Copy], "The repositories sent from another machine.", tool=False)
OPEN = Command("copy.open", Opening, Opened, "Make a repository's copy, and say which commits it lacks.", tool=False)
UPDATE = Command("copy.update", Update, Updated, "Move a copy's branches to commits that have arrived.", tool=False)
READ_ISSUE = Command("copy.read_issue", FromIssue, ReadIssue, "Read an issue for another machine.", tool=False)
READ_PULL = Command("copy.read_pr", FromPull, TakenPull, "Read a pull request for another machine.", tool=False)
OPEN_ISSUE = Command(
    "copy.issue", IssueToOpen, TaskView, "`issue`, with what another machine has read.", changes=True, tool=False
)
OPEN_PULL = Command(
    "copy.pr", PullToOpen, TaskView, "`pr`, with what another machine has read.", changes=True, tool=False
)
