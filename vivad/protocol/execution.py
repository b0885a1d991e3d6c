"""Reading and stopping executions, and what a run records about itself."""

from typing import Annotated

from msgspec import Meta, Struct

from vivad.model.accounting import Accounting
from vivad.model.allowed import SandboxView
from vivad.model.check import CheckResult
from vivad.model.execution import Authority, EngineUsed, Phase, Request, Status
from vivad.model.feedback import Review, Round
from vivad.model.options import Arguments, Limit, RunOptions, about
from vivad.model.result import Result
from vivad.model.work import Checkout, Output, WorkLocation
from vivad.protocol.command import RUNS, Command, OfMember, OfTask, OneRun, Scope, SpentGrant, cli

Work = Annotated[
    str | None,
    about("An execution, or a task for all that runs or waits for it."),
    cli(positional=True, metavar="ID", complete=RUNS),
]


class ExecutionView(Struct):
    id: str
    task_id: str
    title: str
    workspace_id: str | None
    project_id: str | None
    member_id: str
    member: str
    role: str
    engine: EngineUsed
    tool: str
    work_location: WorkLocation
    request: Request
    authority: Authority
    sandbox: str  #: What confined it: `bubblewrap`, `seatbelt`, `seatbelt-small` or `none`.
    dispatch_id: str
    account: str
    options: RunOptions
    checkouts: list[Checkout]
    continues: str | None
    resumed: bool
    offered: list[str]
    variables: dict[str, str]
    #: What the CLI wrote. When the run ends, the secrets that Viva knows are overwritten in it: keys, login tokens, and
    #: passed values that are named like secrets.
    output_path: str
    phase: Phase
    result: Result | None
    status: Status
    verdict: str
    success: bool  #: `completed` with no `failure_reason` or `attention`, or ended by Viva after a good result.
    settled: bool  #: Its outcome, evidence and check are all on record. `wait` returns then.
    recoverable: bool  #: It did not succeed, and its task is open.
    pid: int | None
    pgid: int | None
    started_at: str
    finished_at: str | None
    waited: float
    refusals: int  #: How often the gate refused it. The first are journalled as `authority.refused`.
    stopped_by: str | None
    lingered: bool
    exit_code: int | None
    summary: str | None
    failure_reason: str | None
    detail: str | None
    attention: list[str]
    question: str | None
    refused_hosts: list[str]  #: What the proxy refused to the run or its check.
    session_id: str | None
    #: `input_tokens`, `output_tokens` (with reasoning), `cache_read_tokens` and `cache_write_tokens`. No token is in
    #: two of them.
    usage: dict[str, int] | None
    cost_usd: float | None  #: Like `usage`, the run's own: a resumed session's earlier runs are not counted again.
    peak_memory: int | None  #: In bytes.
    accounting: Accounting
    evidence: list[Output]  #: What this run did, by git. A task's `outputs` are all that its worktrees have gained.
    changed: bool | None  #: False also if it left alone what setup or an earlier run left uncommitted.
    check: CheckResult | None
    order: str | None  #: The execution whose `--fix` or `--review` it carries out.
    round: Round | None
    review: Review | None
    machine: str | None  #: Where in the pool it runs. Null is this machine.
    silent_since: str | None  #: Set while that machine is silent. `verdict` then says `out_of_reach`.


class ExecutionFilter(Scope):
    task: OfTask = None
    member: OfMember = None
    status: Annotated[Status | None, about("Only those with this status.")] = None
    limit: Limit = 50


class Stop(Arguments):
    id: Work = None
    all: Annotated[bool, about("Stop every run, and empty the queue.")] = False
    keep_children: Annotated[bool, about("Let the work that it handed out go on.")] = False
    grant: SpentGrant = None


class StoppedRun(ExecutionView):
    stopped: list[str]
    cancelled: list[str]


class StoppedTask(Struct):
    """Of a task that has had no run."""

    task_id: str
    execution_id: None
    stopped: list[str]
    cancelled: list[str]


class Remark(Arguments):
    text: Annotated[str, Meta(pattern=r"\S", max_length=4000), cli(positional=True, stdin=True)]


class Asked(Struct):
    id: str
    question: str


class Unfinished(Struct):
    id: str
    unfinished: list[str]


class LogRequest(OneRun):
    offset: Annotated[int, Meta(ge=0, le=2**53), about("`offset` from the answer before."), cli(hidden=True)] = 0
    raw: Annotated[bool, about("The CLI's own stream, in place of a transcript.")] = False
    check: Annotated[bool, about("The output of the run's check.")] = False
    seconds: Annotated[float, Meta(ge=0, le=50), about("How long to wait for more."), cli(hidden=True)] = 0
    last: Annotated[
        Annotated[int, Meta(ge=1)] | None, about("Pass over all but this many bytes at the end."), cli(hidden=True)
    ] = None


class LogPage(Struct):
    id: str
    text: str
    offset: int
    done: bool


Stopped = list[ExecutionView] | StoppedRun | StoppedTask
SHOW = Command("show", OneRun, ExecutionView, "Show an execution, or a task's latest.", needs="anyone")
ALLOWED = Command(
    "allowed", OneRun, SandboxView, "All that an execution was allowed, as recorded at its start.", tool=False
)
LIST = Command("executions", ExecutionFilter, list[ExecutionView], "List executions, newest first.", needs="anyone")
STOP = Command[Stop, Stopped](
    "stop",
    Stop,
    Stopped,
    "Stop an execution, or all of a task's, with the work that they handed out. Answers once they are gone.",
    needs="stop",
    changes=True,
    owners_options=frozenset({"all"}),
    details="""
    The agent and its descendants get TERM, and after stop_grace_seconds KILL. A timeout, a stall or a cost limit also
    stops the work that a run handed out.
    """,
)
ASK = Command(
    "ask",
    Remark,
    Asked,
    "Record a question for the owner, who answers later by continuing this run. It does not wait for the answer.",
    needs="execution",
    changes=True,
    details="""
    A write run that changes nothing and ends with a question counts as having asked it.
    """,
)
UNFINISHED = Command(
    "unfinished",
    Remark,
    Unfinished,
    "Record something that this run leaves undone. Later runs of the task, and the owner, are told.",
    needs="execution",
    changes=True,
    details="""
    The note stays until a later run has done more work and succeeded.
    """,
)
LOGS = Command(
    "logs",
    LogRequest,
    LogPage,
    "A page of an execution's output. Ask again from `offset` until it stops moving; `done` marks the end.",
    needs="anyone",
)
