"""Schedules and their firings."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from vivad.model import options
from vivad.model.options import Arguments, Limit, Text, about
from vivad.model.schedule import Cause, Terms
from vivad.model.work import Kind
from vivad.protocol.command import Command, cli

_NAME = cli(positional=True, metavar="NAME", complete="schedule.list:name")
_CronText = Annotated[str | None, about("A cron expression, such as '0 2 * * mon-fri' or @daily.")]
_EveryText = Annotated[str | None, about("A duration, such as 15m. The first firing is that long from now.")]
_AtText = Annotated[str | None, about("Once, at a time such as 02:00 or 'tomorrow 9am'.")]
_ZoneName = Annotated[str | None, about("A time zone, such as Asia/Shanghai. Default: this machine's.")]
_IF = about(
    "Start only if this confined shell command exits with 0.",
    "It has $VIVA_SCHEDULE and $VIVA_LAST_RUN. Codes 1 to 125 skip the firing. A higher one, as for a missing "
    "program, or passing condition_timeout is a failure.",
)
TIMING = ("cron", "every", "at", "tz")
NOT_SCHEDULED = ("interactive", "grant", "variant", "branch")  # these make sense for one run only


class NamedTerms(Terms, kw_only=True):
    name: Annotated[str, about("What to call it.")]
    text: Annotated[Text, about("The task."), cli(stdin=True)]
    condition: Annotated[options.Command | None, _IF, cli(flag="--if", metavar="CMD")] = None


class NewSchedule(NamedTerms, kw_only=True):
    cron: _CronText = None
    every: _EveryText = None
    at: _AtText = None
    tz: _ZoneName = None


class Preview(Arguments):
    cron: _CronText = None
    every: _EveryText = None
    at: _AtText = None
    tz: _ZoneName = None
    start: Annotated[str | None, about("List the times after this one."), cli(flag="--from", metavar="TIME")] = None
    count: Annotated[int, Meta(ge=1, le=1000), about("How many times. Default: 3.")] = 3


class OneSchedule(Arguments):
    id: Annotated[str, _NAME]


class Edit(OneSchedule):
    changes: Annotated[dict[str, Any], about("Any arguments of schedule.add.")] = {}
    unset: Annotated[list[str], about("Options to put back to their defaults.")] = []


class ScheduleFilter(Arguments):
    project: Annotated[str | None, about("Only this project's.")] = None
    workspace: Annotated[str | None, about("Only this workspace's.")] = None
    limit: Limit = 200


class FiringFilter(Arguments):
    id: Annotated[str | None, about("Default: all schedules.", "A removed one serves too."), _NAME] = None
    limit: Limit = 50


class FiringView(Struct):
    id: str
    schedule_id: str
    schedule: str
    due_at: str
    last_due_at: str | None
    count: int
    at: str
    outcome: Literal["ran", "caught_up", "skipped", "checking"]
    cause: Cause | None
    reason: str | None
    task_id: str | None
    result: str | None
    execution_id: str | None


class Times(Struct):
    rule: str
    next: list[str]


class ScheduleStatus(Struct):
    id: str
    name: str
    status: Literal["active", "paused", "finished", "removed"]


class ScheduleView(ScheduleStatus):
    paused: bool
    paused_for: str | None
    rule: str
    timing: dict[str, Any]
    tz: str
    next_at: str | None
    next: list[str]
    member_id: str
    member: str
    text: str
    kind: Kind
    repositories: list[str]
    options: dict[str, Any]  # those that are set, as schedule.add takes them
    failures: int
    last: FiringView | None
    created_at: str


class Added(ScheduleView):
    note: str | None


ADD = Command(
    "schedule.add",
    NewSchedule,
    Added,
    "Have a member do a task by a cron rule, at an interval, or once. Each firing makes a new task.",
    changes=True,
    details="""
    Give one of --cron, --every and --at. The zone is fixed now, and --not-before is read in it too. A schedule stays in
    the project that it began in. The brief lists its unmerged results; once you merge one, the next firing closes that
    task. A firing gives up its --priority to work that has waited since the last firing, so a busy schedule starves
    nothing. A run that ended while the daemon was down is no overlap: the catch-up waits until its result is recorded.
    """,
)
EDIT = Command("schedule.edit", Edit, ScheduleView, "Change a schedule. What is not given stays.", changes=True)
PREVIEW = Command(
    "schedule.preview",
    Preview,
    Times,
    "Show a rule in words, with its next times, and save nothing.",
    details="It needs no daemon.",
)
LIST = Command("schedule.list", ScheduleFilter, list[ScheduleView], "List schedules: paused first, then the soonest.")
SHOW = Command("schedule.show", OneSchedule, ScheduleView, "Show a schedule, with its next times and last firing.")
HISTORY = Command(
    "schedule.history",
    FiringFilter,
    list[FiringView],
    "List firings, newest first: ran, caught up or skipped, and why.",
)
PAUSE = Command(
    "schedule.pause", OneSchedule, ScheduleView, "Fire no more until resumed. Work under way goes on.", changes=True
)
RESUME = Command(
    "schedule.resume", OneSchedule, ScheduleView, "Fire again from now on. Only a one-off is caught up.", changes=True
)
RUN = Command(
    "schedule.run", OneSchedule, FiringView, "Fire once now, even if paused. Its --if and limits apply.", changes=True
)
REMOVE = Command(
    "schedule.remove", OneSchedule, ScheduleStatus, "Remove a schedule. Its tasks and firings stay.", changes=True
)
