"""Where work happens: workspaces, projects, repositories, and the worktrees of tasks."""

from pathlib import Path
from typing import ClassVar, Literal

from msgspec import Struct

from vivad.model.candidate import Candidate, Proof
from vivad.model.options import NetworkChoice
from vivad.model.origin import Link
from vivad.model.record import Record
from vivad.model.team import Mode
from vivad.model.work import Output


class Workspace(Record, kw_only=True):
    table: ClassVar[str] = "workspaces"
    letter: ClassVar[str] = "w"

    name: str
    path: str | None = None
    is_git: bool = False
    current: bool = False  # lists show only its work; nothing else depends on it
    last_opened_at: str | None = None


class Project(Record, kw_only=True):
    table: ClassVar[str] = "projects"
    letter: ClassVar[str] = "p"

    name: str
    workspace_id: str
    repositories: list[str] = []


class Repository(Record, kw_only=True):
    """Its settings are the owner's, and never come from its files."""

    table: ClassVar[str] = "repositories"
    letter: ClassVar[str] = "r"

    path: str
    setup: str | None = None
    check: str | None = None
    branch_prefix: str | None = None
    fix: int | None = None
    review: str | None = None  # a member's id
    review_prompt: str | None = None
    ports: int | None = None
    memory: str | None = None
    on: str | None = None
    allow_read: list[str] = []
    sibling: list[str] = []  # folders beside it, which its files name as ../NAME
    allow_write: list[str] = []
    allow_socket: list[str] = []
    network: NetworkChoice | None = None
    allow_host: list[str] = []
    setup_hosts: list[str] = []  # those that setup has used at a commit of the owner's
    pass_env: list[str] = []
    setup_env: list[str] = []
    test_path: list[str] = []
    passed: str | None = None  # names the values of both lists of variables, which stay out of the database


class Seen(Struct, frozen=True):
    """How git shows a worktree's work."""

    state: Literal["unchanged", "merged", "unmerged", "uncommitted", "unknown"]
    problem: str | None = None
    clash: Proof | None = None  # a conflict that the report's forecast found


class Worktree(Record, kw_only=True):
    table: ClassVar[str] = "worktrees"
    letter: ClassVar[str] = "o"

    task_id: str
    variant: str | None = None
    picked: bool = False  # the variant that the owner chose
    repository: str
    path: str
    branch: str
    mode: Mode = "write"
    base: str  # the commit that the branch started from
    base_ref: str  # what its work is meant to be merged into
    note: str | None = None  # why that base, where it is not the obvious one
    asked_base: str | None = None
    after: list[str] = []
    link: Link | None = None
    set_up: bool = False
    created_at: str
    seen: Seen | None = None  # since its last write run
    candidate: Candidate | None = None
    proof: Proof | None = None  # it may be of an earlier candidate
    approved: str | None = None  # the commit that the owner has looked at
    removed_at: str | None = None
    result: str | None = None  # once removed: its last commit
    recovery: str | None = None  # once discarded: the ref that keeps its work

    @property
    def current_proof(self) -> Proof | None:
        return self.proof if self.proof and self.candidate and self.proof.commit == self.candidate.commit else None

    @property
    def has_work(self) -> bool:
        """An uncommitted nested repository is in no commit, and shows only as a flag."""
        return bool(self.candidate and (self.candidate.commit != self.base or self.candidate.flags))

    @property
    def obstacle(self) -> Proof | None:
        """What keeps it from merging, by the integration or else by the forecast."""
        if (proof := self.current_proof) and proof.holds:
            return proof
        clash = self.seen.clash if self.seen else None
        if not (clash and self.candidate and clash.commit == self.candidate.commit):
            return None
        return None if proof and proof.outcome == "proven" and proof.base == clash.base else clash

    @property
    def is_approved(self) -> bool:
        return bool(self.candidate and self.approved == self.candidate.commit)

    @property
    def given_up(self) -> bool:
        """Removed with nothing of it merged."""
        return bool(self.removed_at and (self.recovery or self.result in (None, self.base)))

    @property
    def start(self) -> str:
        """Its base, in words."""
        name = self.link.branch if self.link and self.link.inherited else self.base_ref
        return f"{name} at {self.base[:10]}"

    @property
    def place(self) -> tuple[Path, Path, str]:
        return Path(self.repository), Path(self.path), self.branch

    def approval_with(self, new: Candidate | None) -> str | None:
        """It lapses if the same commit gains a flag that holds, which the owner has not seen."""
        known = self.candidate
        same = known and new and known.commit == new.commit
        unseen = known and new and any(flag.holds and flag not in known.flags for flag in new.flags)
        return None if same and unseen else self.approved

    def among(self, outputs: list[Output]) -> Output | None:
        """Its part of a task's outputs or a run's evidence."""
        return next((output for output in outputs if output.worktree == self.path), None)
