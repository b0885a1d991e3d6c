"""The commit that a worktree would deliver, and what is known about that very commit."""

from typing import Literal, get_args

from msgspec import Struct

HoldingKind = Literal[
    "secret",
    "large_file",
    "nested_repository",
    "foreign_commits",
    "tests_deleted",
    "tests_skipped",
    "check_weakened",
    "unscanned",  # too large to measure, or git failed
]
ShownKind = Literal["dependencies", "ci", "check_edited", "tests_edited", "commits_elsewhere"]


class Flag(Struct, frozen=True):
    kind: HoldingKind | ShownKind
    detail: str
    file: str | None = None
    commit: str | None = None

    @property
    def holds(self) -> bool:
        return self.kind in get_args(HoldingKind)


class Residue(Struct, frozen=True):
    """What a check wrote in a worktree, which is no part of the work."""

    before: str  # the candidate that it checked
    after: str  # the tree that it left

    @property
    def trees(self) -> tuple[str, str]:
        return self.before, self.after


class Candidate(Struct, frozen=True):
    head: str  # its last commit
    commit: str  # the same, or one on top of it with the uncommitted files
    execution_id: str | None  # the run that left it so; None if somebody has changed it since
    flags: list[Flag] = []
    measured_with: str = ""  # a digest of the settings and approvals behind the flags; empty if they are to be measured
    measured_on: list[str] = []  # the tips of its base at that time
    targets: list[str] = []  # where it could have been merged, at the last look
    residue: Residue | None = None
    carries: dict[str, str] = {}  # the commits of other tasks that a merge would bring, by worktree

    @property
    def elsewhere(self) -> list[Flag]:
        return [flag for flag in self.flags if flag.kind == "commits_elsewhere"]


class Proof(Struct, frozen=True):
    """What the integration found when it merged a candidate onto its base."""

    commit: str
    base: str
    outcome: Literal["proven", "untested", "base_fails", "conflict", "fails"]
    detail: str | None = None
    clashes_with: list[str] = []  # tasks; none if it is the base, or it fails alone
    files: list[str] = []  # that conflict
    check_id: str | None = None
    flaky: bool = False
    seal: str = ""  # a digest of all that it rests on: the base, the others that were merged, and the checks

    @property
    def holds(self) -> bool:
        return self.outcome in ("conflict", "fails")
