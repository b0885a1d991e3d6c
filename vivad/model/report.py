"""The morning report, as `vivactl report --json` prints it."""

from typing import Literal

from msgspec import Struct

from vivad.model.candidate import Flag
from vivad.model.check import CheckResult
from vivad.model.execution import Execution
from vivad.model.notice import Notice
from vivad.model.standing import OnBase
from vivad.model.task_result import Hold, State

Section = Literal["ready", "held", "failed", "questions", "working", "done"]


def last_checked(writers: list[Execution]) -> Execution:
    """Of a worktree's runs, or else the last. One that had no check does not wipe out what the last check found."""
    return next((run for run in reversed(writers) if run.checked), writers[-1])


class Run(Struct):
    id: str
    member: str
    mode: str
    verdict: str
    success: bool
    started_at: str
    finished_at: str | None
    cost_usd: float | None
    summary: str | None
    reviewed: bool = False


class Change(Struct):
    """A task's work in one repository, as git shows it now."""

    repository: str
    branch: str
    state: str = "unknown"  # or unchanged, merged, unmerged, uncommitted or removed
    commit: str | None = None  # that the counts and the patch are of
    only_uncommitted: bool = False  # its branch has no commit to merge
    files_changed: int = 0
    insertions: int = 0
    deletions: int = 0
    commits: list[str] = []
    note: str | None = None
    patch: str = ""
    patch_truncated: bool = False


class Entry(Struct, kw_only=True):
    """A task, or one variant of it."""

    id: str  # the task's, followed by `/variant` if it is one
    task_id: str
    variant: str | None = None
    title: str
    text: str
    closed: bool
    schedule: str | None = None
    after: list[str] = []
    member: str | None = None
    execution_id: str | None = None  # the run that decides how it stands
    state: State = "waiting"
    proven: bool = False
    flags: list[Flag] = []
    held_by: list[Hold] = []
    trials: list[OnBase] = []  # one for each repository where it has been tried on the base
    verdict: str
    why: str | None = None
    summary: str | None = None  # the agent's own words; `changes` and `check` are Viva's evidence
    unfinished: list[str] = []
    rounds: str | None = None
    reviews: list[str] = []
    refusals: list[str] = []  # what its runs tried and were not allowed
    changes: list[Change] = []
    check: CheckResult | None = None
    stale: bool = False  # its files changed after that check, or after its last run if it has none
    warnings: list[str] = []
    conflicts: list[str] = []
    refused_hosts: list[str] = []
    allow: str | None = None  # the command that allows them
    pr: int | None = None
    cost_usd: float | None = None
    runs: list[Run] = []
    next: str | None = None
    deliver: str | None = None  # the command that delivers all of it
    remedies: list[str] = []  # for one that is held


class Clash(Struct):
    id: str
    other: str | None  # None for the base
    files: list[str]


class Forecast(Struct):
    repository: str
    base: str
    order: list[str] = []
    held: list[str] = []
    alternatives: list[str] = []  # further variants of a task that is in `order`
    clashes: list[Clash] = []
    note: str | None = None


class Skipped(Struct):
    schedule: str
    cause: str
    count: int
    last_at: str
    reason: str


class Spending(Struct):
    member: str
    runs: int
    seconds: float
    cost_usd: float
    unpriced_runs: int


class Report(Struct, kw_only=True):
    since: str
    until: str
    attention: list[Notice] = []
    questions: list[Entry] = []
    ready: list[Entry] = []
    held: list[Entry] = []
    forecasts: list[Forecast] = []
    failed: list[Entry] = []
    skipped: list[Skipped] = []
    working: list[Entry] = []
    done: list[Entry] = []
    omitted: int = 0  # tasks and notices beyond the limits
    older_omitted: int = 0  # older open tasks with changes that were not looked at
    runs: int = 0
    cost_usd: float = 0  # an estimate, without the unpriced runs
    unpriced_runs: int = 0
    members: list[Spending] = []

    @property
    def entries(self) -> list[Entry]:
        return [*self.questions, *self.ready, *self.held, *self.failed, *self.working, *self.done]
