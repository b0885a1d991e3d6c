"""The commit that a worktree would deliver, and what is known about that very commit."""

from typing import Literal, get_args

from msgspec import Struct

HoldingKind = Literal[
    #: A commit or its message adds a key, even if the next removes it: revoke the key, and have the commit rewritten.
    #: Not if it was only moved, or if in tests, docs or examples it looks made up or is a private key. The rules are
    #: those of detect-secrets that know a key by its shape, and a few for model providers. A plain password is not
    #: found, nor is anything compressed or in UTF-16. An allowlist comment counts for nothing.
    #: Viva keeps the kind and the line number, never the key, but `diff` shows the files as they are.
    "secret",
    "large_file",  #: A commit has a new or changed file past the size limit, outside Git LFS.
    "nested_repository",  #: A folder has its own `.git` and is no submodule, so a merge brings none of its files.
    #: It brings a commit that you took off the base, one from another branch of yours, or one that an earlier task has
    #: since rewritten or discarded. Not if you only rebased or reworded it, or named it with `--base`.
    "foreign_commits",
    "dropped_commits",  #: It brings a commit that you have since taken off the branch that it works for.
    #: In an adopted worktree, its review sees uncommitted files that `land` leaves out. Commit them, or approve it.
    "reviewed_uncommitted",
    #: A test that the base has is gone. Not if it was moved or renamed, or went with the code that it tests.
    "tests_deleted",
    "tests_skipped",  #: An existing test gains a skip, or another gains `.only`. A new test may have a skip of its own.
    "check_weakened",  #: After a failed check, only tests, a checker's settings or the check's script changed.
    "unscanned",  #: It is past a limit of the search, or git could not read it.
]
ShownKind = Literal[
    "dependencies",  #: The dependencies changed.
    "ci",  #: A CI file changed.
    "check_edited",  #: The check's script or a checker's settings changed.
    #: An existing test changed. Viva parses no language, so hollowed assertions, or a row taken out of a table of
    #: cases, are only this.
    "tests_edited",
    #: The run committed on a side branch or a detached HEAD, and left again. The last such commit is kept under
    #: `refs/viva/kept`. With nothing else to merge, the task needs you.
    "commits_elsewhere",
]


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
