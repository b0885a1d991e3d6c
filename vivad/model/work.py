"""Tasks, and where work on them happens."""

from pathlib import Path
from typing import ClassVar, Literal

from msgspec import Struct

from vivad.model.origin import Origin
from vivad.model.record import Record
from vivad.model.result import Cancelled, Failed
from vivad.model.team import Mode

Kind = Literal["delivery", "implementation", "fix", "chore", "research", "planning", "review"]
READING_KINDS: tuple[Kind, ...] = ("research", "planning", "review")


class WorkLocation(Struct, frozen=True, omit_defaults=True):
    kind: Literal["worktree", "repository", "scratch"]
    path: str
    branch: str | None
    mode: Mode
    dir: str = ""  # the folder in it where the run starts

    @property
    def cwd(self) -> Path:
        return Path(self.path, self.dir)


class Checkout(Struct, frozen=True):
    """One repository as a run sees it. Without a worktree the run reads the repository itself."""

    repository: str
    worktree: str | None = None
    branch: str | None = None
    base: str | None = None  # the commit that the branch started from
    head: str | None = None  # the commit that the run found
    reads: str | None = None  # another checkout of the owner's, in place of the main one


class Commit(Struct, frozen=True):
    id: str
    subject: str


class FileChange(Struct, frozen=True):
    path: str
    insertions: int | None  # both are None for a binary file
    deletions: int | None
    renamed_from: str | None


class Evidence(Struct, frozen=True):
    """What git tells of a worktree. The three counts are of committed work; the lists are cut short, newest first."""

    head: str
    commits: list[Commit]
    commits_total: int
    files_changed: int
    insertions: int
    deletions: int
    uncommitted: list[str]
    uncommitted_total: int
    changed: bool | None  # None: git could not tell
    note: str | None = None  # an unusual state that the worktree was left in, a skipped commit hook, or a stash
    elsewhere: list[str] = []  # commits left on a side branch or a detached HEAD


class Output(Evidence, frozen=True, kw_only=True):
    """Evidence as it is kept: of one run, or of all that a task has done in the worktree."""

    repository: str
    worktree: str
    branch: str
    base: str | None
    base_note: str | None
    variant: str | None
    commit: str | None = None  # the candidate that it left, and that its check saw; 0.1.0 fixed none


class GitHubLink(Struct):
    repo: str | None = None
    issue: int | None = None
    branch: str | None = None
    pr: int | None = None


class Task(Record, kw_only=True):
    table: ClassVar[str] = "tasks"
    letter: ClassVar[str] = "t"

    workspace_id: str | None = None
    project_id: str | None = None
    title: str
    intent: str
    kind: Kind
    status: Literal["open", "closed"] = "open"
    assignees: list[str] = []
    work_location: WorkLocation | None = None
    repositories: list[str] = []
    origin: Origin | None = None
    github: GitHubLink | None = None
    outputs: list[Output] = []
    unfinished: list[str] = []
    attachments: list[str] = []  # within the folder of that name in Viva's home
    allow_host: list[str] = []  # allowed after its first run, where it has no repository to keep them
    holds_told: list[str] = []  # what has held it since its last write run, as far as the owner was told
    parent_id: str | None = None
    grant_id: str | None = None  # the grant that a member used to create it
    schedule_id: str | None = None
    dropped: Cancelled | Failed | None = None  # how its last dispatch left the queue without running
    problem: str | None = None  # the same, in words
    created_at: str
    closed_at: str | None = None

    @property
    def has_worktree(self) -> bool:
        return bool(self.repositories) and self.kind not in READING_KINDS


def title_of(text: str) -> str:
    first = " ".join(text.lstrip()[:400].splitlines()[0].split())
    return first if len(first) <= 100 else first[:99] + "…"


def worktree_key(task_id: str, variant: str | None) -> str:
    """What a dispatch or an execution `writes`: the worktrees of one variant of a task."""
    return f"{task_id}/{variant or ''}"
