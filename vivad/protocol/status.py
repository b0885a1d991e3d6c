"""The daemon itself, and the one screen that tells how things stand."""

from typing import Annotated, Any, Literal

from msgspec import Struct

from vivad.model.notice import NextStep
from vivad.model.options import Arguments, about
from vivad.model.task_result import State
from vivad.protocol.command import RUNS, Command, Needs, cli
from vivad.protocol.queue import QueuedView


class DaemonInfo(Struct):
    pid: int
    version: str
    protocol: int
    started_at: str
    home: str
    socket: str


class DaemonState(DaemonInfo):
    max_running: int
    paused: bool
    sandbox: str = ""
    in_pool: bool = False  # It takes runs from a pool. Those are in the first machine's status, not in this.


class Counts(Struct):
    running: int
    completed: int
    failed: int
    stopped: int
    exited: int
    unknown: int
    queued: int
    attention: int
    open_tasks: int
    closed_tasks: int
    schedules: int


class RunGlance(Struct):
    id: str
    task_id: str
    member_id: str
    member: str
    title: str
    status: str
    verdict: str
    task_state: State
    tool: str
    pid: int | None
    started_at: str
    machine: str | None = None
    silent_since: str | None = None


class NoticeView(Struct):
    id: str
    kind: str
    text: str
    action: NextStep | None
    hint: str
    task_id: str | None
    member_id: str | None
    at: str
    title: str | None


class Upcoming(Struct):
    id: str
    name: str
    next_at: str | None
    rule: str


class Integrating(Struct):
    repository: str
    state: Literal["waiting", "checking"]
    tasks: list[str] = []  # in the merge that is being checked; none if that is the base
    started_at: str | None = None


class Overview(Struct):
    daemon: DaemonState
    counts: Counts
    running: list[RunGlance]
    recent: list[RunGlance]
    queued: list[QueuedView]
    attention: list[NoticeView]
    upcoming: list[Upcoming]
    integrating: list[Integrating]


class Dismissal(Arguments):
    id: Annotated[str | None, about("A notice, or a task."), cli(positional=True, metavar="ID", complete=RUNS)] = None
    all: Annotated[bool, about("Every notice.")] = False


class Dismissed(Struct):
    dismissed: list[str]


class Usable(Struct):
    name: str
    description: str
    needs: Needs
    changes: bool
    tool: bool
    arguments: dict[str, Any]  # a JSON Schema


INFO = Command("daemon.info", Arguments, DaemonInfo, "The daemon's process, version and paths.", tool=False)
STOP = Command("daemon.stop", Arguments, DaemonInfo, "End the daemon. Runs go on.", tool=False)
STATUS = Command("status", Arguments, Overview, "What runs, what waits and why, what needs you, and what fires next.")
DISMISS = Command("dismiss", Dismissal, Dismissed, "Take something off the list of what needs you.", changes=True)
COMMANDS = Command(
    "commands",
    Arguments,
    list[Usable],
    "The commands that the caller may use, each with the JSON Schema of its arguments.",
    needs="anyone",
    tool=False,
)
