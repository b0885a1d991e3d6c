"""The morning report, as `vivactl report --json` prints it."""

from typing import Literal

from msgspec import Struct

from vivad.model.candidate import Flag
from vivad.model.check import CheckResult
from vivad.model.execution import Execution
from vivad.model.notice import Notice
from vivad.model.standing import OnBase
from vivad.model.task_result import Hold, State

Look = Literal["remote", "local", "brief", "news"]  # how far a report goes for its facts from git
BUSY_NIGHT = 30  # entries, above which a page does not wait for a look at them all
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

    id: str  #: The task's, followed by `/variant` if it is one.
    task_id: str
    variant: str | None = None
    title: str
    text: str
    closed: bool
    schedule: str | None = None
    after: list[str] = []
    member: str | None = None
    execution_id: str | None = None  #: The run that decides how it stands.
    state: State = "waiting"  #: As in the task's `result`, and so are `proven` and `held_by`.
    proven: bool = False
    flags: list[Flag] = []  #: Each with its `kind`, `detail`, `file` and `commit`.
    held_by: list[Hold] = []
    #: For each repository, the `output` of a check that failed, and the `proof`: the tasks that it `clashes_with`,
    #: whether the check was `flaky`, and its `outcome`, which is `proven`, `untested`, `base_fails`, `conflict` or
    #: `fails`.
    trials: list[OnBase] = []
    verdict: str
    why: str | None = None
    summary: str | None = None  #: The agent's own words. `changes` and `check` are Viva's evidence.
    unfinished: list[str] = []
    rounds: str | None = None
    reviews: list[str] = []
    refusals: list[str] = []  #: What its runs tried and were not allowed.
    changes: list[Change] = []
    check: CheckResult | None = None
    #: Its files changed after that check, or after its last run if it has none. Committing them is no change.
    stale: bool = False
    #: It is `stale`, it has uncommitted files, or a task that it builds on is held, has failed, was worked on again or
    #: was closed unmerged.
    warnings: list[str] = []
    conflicts: list[str] = []
    refused_hosts: list[str] = []
    allow: str | None = None  #: The command that allows those hosts.
    pr: int | None = None
    cost_usd: float | None = None
    runs: list[Run] = []
    next: str | None = None
    deliver: str | None = None  #: The command that delivers all of it.
    remedies: list[str] = []  #: The next steps for one that is held.


class Clash(Struct):
    id: str
    other: str | None  # None for the base
    files: list[str]


class Forecast(Struct):
    repository: str
    base: str
    order: list[str] = []  #: These merge one after another with no conflict. Proven work goes first.
    held: list[str] = []  #: These conflict with the base, or with it once `order` is merged.
    alternatives: list[str] = []  #: Further variants of a task that is in `order`.
    clashes: list[Clash] = []  #: Each pair that conflicts: `id`, `other` (null for the base) and `files`.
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
    #: Whatever waits for you, however old: holds, paused schedules, proposals, and work that git cannot read, that
    #: was left in the middle of a merge, or whose only commits are not on its branch.
    attention: list[Notice] = []
    questions: list[Entry] = []  #: Tasks with an open question.
    ready: list[Entry] = []  #: Open tasks whose state is `ready`, in the order to merge them.
    held: list[Entry] = []  #: Work that a flag, a review, a conflict or the integration's check holds back.
    forecasts: list[Forecast] = []  #: One for each repository and branch that work would be merged into.
    #: Tasks that could not start, whose latest run or write run did not succeed, or that are unchanged since a failed
    #: check.
    failed: list[Entry] = []
    skipped: list[Skipped] = []  #: Skipped firings, counted by schedule and cause.
    working: list[Entry] = []  #: What runs, what waits, and what was cancelled before it ran.
    done: list[Entry] = []  #: Successes that changed nothing, are merged or closed, or lost to another variant.
    omitted: int = 0  #: How many tasks and notices are beyond the limits.
    older_omitted: int = 0  #: How many older open tasks with changes were not looked at.
    runs: int = 0  #: Those that ended in the period or still run, also of omitted tasks.
    cost_usd: float = 0  #: An estimate, without the unpriced runs.
    unpriced_runs: int = 0  #: Those that `cost_usd` leaves out.
    members: list[Spending] = []  #: For each `member`, its `runs`, `seconds`, `cost_usd` and `unpriced_runs`.
    in_pool: bool = False  #: This machine takes runs from a pool. Those are in the first machine's report, not in this.

    @property
    def entries(self) -> list[Entry]:
        return [*self.questions, *self.ready, *self.held, *self.failed, *self.working, *self.done]
