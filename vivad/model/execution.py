"""What was asked for, the dispatch that waits in the queue with it, and the execution that it becomes."""

import re
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Literal

from msgspec import Struct
from msgspec.structs import replace

from vivad.model.accounting import Accounting
from vivad.model.feedback import Review, Round
from vivad.model.language import english
from vivad.model.options import Action, RunOptions
from vivad.model.record import Record
from vivad.model.result import Lost, Result, Succeeded
from vivad.model.team import Mode
from vivad.model.work import Checkout, Output, WorkLocation

Phase = Literal[
    "queued",  #: A dispatch that waits.
    "preparing",  #: Its worktree and brief are being made.
    "launching",  #: Its launcher is being started.
    "running",  #: Its process is alive.
    "collecting",  #: Its output and evidence are being read.
    "checking",  #: Its check runs.
    "done",  #: All is on record.
]
Status = Literal[
    "running",  #: The process is alive, by pid and start time together.
    "completed",  #: The launcher saw exit code 0.
    "failed",  #: The launcher saw another exit code.
    "stopped",  #: You or Viva stopped it. The record is written before the signal is sent.
    "exited",  #: The process is gone and recorded no result, as after a reboot.
    "unknown",  #: No pid was recorded, so not even that can be told.
]
# A CLI's session id comes from a run's own output and becomes an argument, so it must not pass for a flag or a path.
SESSION_ID = re.compile(r"\w[\w.:-]{0,199}", re.ASCII)

# For queries: `Execution.success`, and a cost that is unknown rather than nothing.
SUCCEEDED = "succeeded"
UNPRICED = "(cost_usd IS NULL AND json_extract(accounting, '$.priced_by') IS NOT 'free')"


class Request(Struct, frozen=True):
    """Who asked for a run, and on which grant."""

    kind: Literal["user", "worker", "schedule"]
    id: str
    grant_id: str | None = None


class RunSpec(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What was asked for. A continuation starts from a copy."""

    member_id: str
    mode: Mode
    options: RunOptions
    request: Request
    context: tuple[str, ...] = ()  # further sections for its brief
    passed: str | None = None  # names the values of `pass_env`, which stay out of the database
    writes: str | None = None  # the worktree that it needs to itself
    continues: str | None = None
    fresh: bool = False  # it leaves the session of the run that it continues
    imported: str | None = None  # the imported session that it takes up
    automatic: bool = False  # Viva asks on a standing order, or repeats a request whose run was cut off
    order: str | None = None  # the execution whose `--fix` or `--review` this run carries out
    round: Round | None = None
    reviewer: str | None = None  # the member who must pass its result
    reviews: bool = False  # it is asked for a review, and so must come to a conclusion
    default_check: str | None = None  # what its repositories' settings gave it
    machine: str | None = None  # the machine of the pool that has claimed it; None is this one

    @property
    def own_check(self) -> str | None:
        return self.options.check if self.options.check != self.default_check else None

    def with_options(self, **changes: object) -> "RunSpec":
        return replace(self, options=replace(self.options, **changes))


class Authority(Struct, frozen=True):
    """What the run's member could do to others when the run began."""

    grant_id: str | None = None
    actions: list[Action] = []
    mode_max: Mode | None = None
    delegated_from: str | None = None


class EngineUsed(Struct, frozen=True):
    id: str
    model: str | None


class Handle(Struct, frozen=True):
    """What a runner finds a run by again. Until the launch it names only the boot."""

    boot: str
    pid: int | None = None
    start: str | None = None


class Stop(Struct, frozen=True):
    """The intent to end a run. It is on record before any signal is sent."""

    by: str
    reason: str | None = None  # why Viva itself ends it as a failure
    lingered: bool = False  # Viva ends a CLI that stays on after a good result
    on_request: bool = False  # the work is no longer wanted


class _Asked:
    """The parts of a spec that are read most."""

    __slots__ = ()
    if TYPE_CHECKING:
        spec: RunSpec

    @property
    def options(self) -> RunOptions:
        return self.spec.options

    @property
    def request(self) -> Request:
        return self.spec.request

    @property
    def writes(self) -> str | None:
        return self.spec.writes

    @property
    def machine(self) -> str | None:
        return self.spec.machine

    @property
    def continues(self) -> str | None:
        return self.spec.continues


class Execution(Record, _Asked, kw_only=True):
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
    authority: Authority
    sandbox: str
    spec: RunSpec

    dispatch_id: str
    account: str
    reader: str | None = None
    checkouts: list[Checkout] = []
    resumed: bool = False  # whether it took up the CLI session of the run that it continues
    offered: list[str] = []
    variables: dict[str, str] = {}  # set for the run and for its check alike; never a secret
    output_path: str
    started_at: str
    clock_skew: float = 0  # the wall clock less the monotonic one at launch, by which time asleep is told
    waited: float = 0  # seconds spent in `wait`, which count toward neither stall nor timeout
    waiting_since: float | None = None  # monotonic, while it is in `wait`
    refusals: int = 0
    silent_since: str | None = None  # while its machine is out of reach

    # Set by `advance`.
    phase: Phase = "launching"
    status: Status = "running"  # of the process alone
    handle: Handle | None = None  # its boot is empty on one that was imported
    stop: Stop | None = None
    finished_at: str | None = None
    exit_code: int | None = None
    failure_reason: str | None = None
    detail: str | None = None
    attention: list[str] = []
    result: Result | None = None  # once it is done

    question: str | None = None
    summary: str | None = None
    refused_hosts: list[str] = []  # to the run or its check
    session_id: str | None = None
    usage: dict[str, int] | None = None
    cost_usd: float | None = None
    peak_memory: int | None = None  # bytes; None if it was too short to be seen
    accounting: Accounting = Accounting(None)
    evidence: list[Output] = []
    changed: bool | None = None  # None where there is no worktree to change
    review: Review | None = None

    @property
    def order(self) -> str:
        """Names the runs that share one bound on rounds, and one cost limit."""
        return self.spec.order or self.id

    @property
    def subject(self) -> str:
        """The task whose work it wrote or reviewed."""
        return self.review.task_id if self.review else self.task_id

    @property
    def folder(self) -> Path:
        return _folder_of(self.output_path)

    @property
    def files(self) -> Path:
        """The part of its folder that the run can read."""
        return self.folder / "files"

    @property
    def socket(self) -> Path:
        return self.files / "socket"

    @property
    def pid(self) -> int | None:
        return self.handle.pid if self.handle else None

    @property
    def settled(self) -> bool:
        return self.phase == "done"

    @property
    def collected(self) -> bool:
        """Whether its outcome and evidence are on record."""
        return self.phase in ("checking", "done")

    @property
    def success(self) -> bool:
        return isinstance(self.result, Succeeded)

    @property
    def stopped_on_request(self) -> bool:
        return bool(self.stop and self.stop.on_request)

    @property
    def lingered(self) -> bool:
        return bool(self.stop and self.stop.lingered)

    @property
    def ended_well(self) -> bool:
        return (self.status == "completed" or self.lingered) and not self.failure_reason

    @property
    def checked(self) -> bool:
        """Whether its check has come to a result."""
        return bool(self.options.check) and self.settled and self.ended_well and not isinstance(self.result, Lost)

    @property
    def failed_only_its_check(self) -> bool:
        return self.checked and self.causes == ["check_failed"]

    @property
    def causes(self) -> list[str]:
        return list(dict.fromkeys(filter(None, (self.failure_reason, *self.attention))))

    @property
    def verdict(self) -> str:
        """How it stands, in a few words."""
        causes = self.causes + ["check_pending"] * (self.phase == "checking")
        causes += [english("out_of_reach")] * bool(self.silent_since and not self.settled)
        if self.status == "failed" and not causes:
            causes = [english(f"exit code {self.exit_code}")]
        return english(f"{self.status} ({', '.join(causes)})") if causes else self.status


class Dispatch(Record, _Asked, kw_only=True):
    table: ClassVar[str] = "queue"
    letter: ClassVar[str] = "q"

    task_id: str
    spec: RunSpec
    grant_id: str | None = None  # the grant that the run will hold
    queued_at: str
    phase: Phase = "queued"
    launching: Execution | None = None  # written just before the launcher starts

    @property
    def member_id(self) -> str:
        return self.spec.member_id

    @property
    def mode(self) -> Mode:
        return self.spec.mode


def account_on(machine: str | None, account: str) -> str:
    """Each machine has logins of its own."""
    return f"{account}@{machine}" if machine else account


@lru_cache(maxsize=256)
def _folder_of(file: str) -> Path:
    """Every step of a run asks, and parsing a path is slow."""
    return Path(file).parent
