"""A dispatch that waits in the queue, and the execution that it becomes."""

import re
from pathlib import Path
from typing import Any, ClassVar, Literal

from msgspec import Struct

from vivad.model.options import Action, RunOptions
from vivad.model.record import Record
from vivad.model.team import Mode
from vivad.model.work import Checkout, WorkLocation

Status = Literal["running", "completed", "failed", "stopped", "exited", "unknown"]
CHECK_PENDING = "check_pending"
# A CLI's session id comes from a run's own output and becomes an argument, so it must not pass for a flag or a path.
SESSION_ID = re.compile(r"\w[\w.:-]{0,199}", re.ASCII)

# For queries on settled executions: `Execution.success`, and a cost that is unknown rather than nothing.
SUCCEEDED = "((status = 'completed' OR lingered) AND failure_reason IS NULL AND attention = '[]')"
UNPRICED = "(cost_usd IS NULL AND json_extract(accounting, '$.priced_by') IS NOT 'free')"


class Request(Struct, frozen=True):
    """Who asked for a run, and on which grant."""

    kind: Literal["user", "worker", "schedule"]
    id: str
    grant_id: str | None = None


class Authority(Struct, frozen=True):
    """What the run's member could do to others when the run began."""

    grant_id: str | None = None
    actions: list[Action] = []
    mode_max: Mode | None = None
    delegated_from: str | None = None


class EngineUsed(Struct, frozen=True):
    id: str
    model: str | None


class CheckResult(Struct):
    command: str
    passed: bool | None = None  # None until it has run
    exit_code: int | None = None
    output_path: str | None = None
    output_tail: str | None = None

    @property
    def failure(self) -> str | None:
        return f"The check `{self.command[:200]}` failed." if self.passed is False else None


class Execution(Record, kw_only=True):
    table: ClassVar[str] = "executions"
    letter: ClassVar[str] = "x"

    # Fixed at launch; the database refuses to change them.
    task_id: str
    workspace_id: str | None = None
    project_id: str | None = None
    member_id: str
    role: str
    engine: EngineUsed
    tool: str
    work_location: WorkLocation
    request: Request
    authority: Authority
    sandbox: str

    dispatch_id: str
    account: str
    reader: str | None = None
    options: RunOptions
    passed: str | None = None
    writes: str | None = None
    checkouts: list[Checkout] = []
    continues: str | None = None
    resumed: bool = False  # whether it took up the CLI session of the run that it continues
    offered: list[str] = []
    variables: dict[str, str] = {}  # set for the run and for its check alike; never a secret
    output_path: str

    status: Status = "running"
    settled: bool = False  # its processes are gone, and its outcome, evidence and check are all recorded
    pid: int | None = None
    pgid: int | None = None
    pid_start: str | None = None
    boot_id: str
    started_at: str
    finished_at: str | None = None
    clock_skew: float = 0  # the wall clock less the monotonic one at launch, by which time asleep is told
    waited: float = 0  # seconds spent in `wait`, which count toward neither stall nor timeout
    waiting_since: float | None = None  # monotonic, while it is in `wait`
    refusals: int = 0
    stopped_by: str | None = None
    lingered: bool = False

    exit_code: int | None = None
    summary: str | None = None
    failure_reason: str | None = None
    detail: str | None = None
    attention: list[str] = []
    question: str | None = None
    session_id: str | None = None
    usage: dict[str, int] | None = None
    cost_usd: float | None = None
    accounting: dict[str, Any] = {}
    evidence: list[dict[str, Any]] = []
    changed: bool | None = None  # None where there is no worktree to change
    check: CheckResult | None = None

    @property
    def folder(self) -> Path:
        return Path(self.output_path).parent

    @property
    def ended_well(self) -> bool:
        return (self.status == "completed" or self.lingered) and not self.failure_reason

    @property
    def success(self) -> bool:
        return self.settled and self.ended_well and not self.attention

    @property
    def verdict(self) -> str:
        """How it stands, in a few words."""
        causes = list(dict.fromkeys(filter(None, (self.failure_reason, *self.attention))))
        if self.status == "failed" and not causes:
            causes = [f"exit code {self.exit_code}"]
        return f"{self.status} ({', '.join(causes)})" if causes else self.status


class Dispatch(Record, kw_only=True):
    table: ClassVar[str] = "queue"
    letter: ClassVar[str] = "q"

    task_id: str
    member_id: str
    mode: Mode
    options: RunOptions
    passed: str | None = None  # names the values of `pass_env`, which stay out of the database
    request: Request
    grant_id: str | None = None  # the grant that the run will hold
    writes: str | None = None  # the worktree that it needs to itself
    continues: str | None = None
    context: list[str] = []  # further sections for its brief
    queued_at: str
    launching: Execution | None = None  # written just before the launcher starts


class Notice(Record, kw_only=True):
    """Something that needs the owner, until it is dealt with. Its id is that of its subject."""

    table: ClassVar[str] = "notices"

    kind: str
    text: str
    hint: str
    task_id: str | None = None
    member_id: str | None = None
    at: str
