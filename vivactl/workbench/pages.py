"""The screens for what needs the owner, tasks, members, schedules and proposals."""

import asyncio
from typing import Any

from vivactl.text import when
from vivactl.workbench import housekeeping
from vivactl.workbench.actions import task_sections
from vivactl.workbench.bench import Bench
from vivactl.workbench.browser import Page, Verb
from vivactl.workbench.colours import BAD, DIM, WARN
from vivactl.workbench.dialogs import LONGEST_SECTION, Section
from vivactl.workbench.forms import Field, Values
from vivactl.workbench.lines import age
from vivactl.workbench.member_page import MEMBERS
from vivactl.workbench.rows import Row, plain_row
from vivactl.workbench.starting import continue_run, dispatch_task, member_field, new_task, where_arguments, where_field
from vivad.model.language import colon, commas, marked, notice_text, retold, tr, trc
from vivad.model.notice import Notice
from vivad.protocol import knowledge
from vivad.protocol import schedule as schedules
from vivad.protocol import task as tasks
from vivad.protocol.command import Args, Command, SomeTasks
from vivad.protocol.knowledge import EntryView, Trace, TracedEntry
from vivad.protocol.schedule import FiringFilter, OneSchedule, ScheduleView
from vivad.protocol.status import DISMISS, Dismissal
from vivad.protocol.task import TaskFilter, TaskView

LISTED = 500
_REASONS = {
    "recurred": marked("It came up more than once"),
    "surprised": marked("It was not what anyone expected"),
    "stressed": marked("I stressed it"),
    "costly": marked("It is costly to work out again"),
}


async def _if_confirmed(
    bench: Bench, question: str, verb: str, name: str, command: Command[Args, Any], args: Args
) -> None:
    if await bench.confirm(question, verb, ("", name)):
        await bench.ask(command, args)


async def _notices(bench: Bench) -> list[Row]:
    colours = {"question": WARN, "failure": BAD}
    names = {each.id: colon(each.member, each.title) for each in bench.board.agents}
    return [
        plain_row(n.id, n, names.get(n.id, notice_text(n.kind, n.text)), age(n.at), colours.get(n.kind, ""))
        for n in bench.board.notices
    ]


async def _notice(bench: Bench, notice: Notice) -> list[Section]:
    task = task_sections(await bench.ask(tasks.SHOW, tasks.ShownTask(notice.task_id))) if notice.task_id else []
    about = [(tr("Task"), task[0][1]), *task[1:]] if task else []
    step = tr("Press c to answer.") if notice.kind == "question" else retold(notice.hint)
    kind = retold(notice.kind.replace("_", " ")).capitalize()
    return [(kind, notice_text(notice.kind, notice.text)), (tr("Next step"), step), *about]


async def _open_notice(bench: Bench, notice: Notice) -> None:
    if agent := next((each for each in bench.board.agents if each.id == notice.id), None):
        await bench.open_agent(agent)
    else:
        bench.say(retold(notice.hint))


async def _take_up(bench: Bench, notice: Notice) -> None:
    if any(each.id == notice.id for each in bench.board.agents):
        await continue_run(bench, notice.id)
    elif notice.task_id:
        await dispatch_task(bench, notice.task_id, notice.task_id)
    else:
        bench.say(retold(notice.hint))


NOTICES = Page(
    marked("What needs you"),
    marked("Nothing needs you."),
    _notices,
    _notice,
    [
        Verb("enter", marked("open"), _open_notice, leaves=True),
        Verb("c", marked("answer or continue"), _take_up, leaves=True),
        Verb(".", marked("dismiss"), lambda bench, notice: bench.ask(DISMISS, Dismissal(notice.id))),
    ],
)


async def _tasks(bench: Bench) -> list[Row]:
    found = await bench.ask(tasks.LIST, TaskFilter(status="open", workspace=bench.workspace or "all", limit=LISTED))
    return [plain_row(t.id, t, t.title, age(t.created_at) if t.assignees else trc("a task", "new")) for t in found]


async def _task(bench: Bench, task: TaskView) -> list[Section]:
    return [
        (commas((task.id, retold(task.kind))), task.repositories or tr("No repository")),
        *task_sections(await bench.ask(tasks.SHOW, tasks.ShownTask(task.id))),
    ]


async def _open_task(bench: Bench, task: TaskView) -> None:
    if place := next((each for each in bench.board.places if each.task_id == task.id), None):
        await bench.open_place(place.path)
    elif agent := next((each for each in bench.board.agents if each.task_id == task.id), None):
        await bench.open_agent(agent)
    else:
        bench.say(tr("It has no worktree, and no recent run."))


async def _close_task(bench: Bench, task: TaskView) -> None:
    await _if_confirmed(bench, tr("Close the task"), tr("close"), task.title, tasks.CLOSE, SomeTasks(task.id))


TASKS = Page(
    marked("Open tasks"),
    marked("No task is open. Press n for a new one."),
    _tasks,
    _task,
    [
        Verb("enter", marked("open"), _open_task, leaves=True),
        Verb("d", marked("dispatch"), lambda bench, task: dispatch_task(bench, task.id, task.title), leaves=True),
        Verb("n", marked("new"), lambda bench, _: new_task(bench, None), needs_item=False),
        Verb("e", marked("edit"), lambda bench, task: housekeeping.edit_task(bench, task.id)),
        Verb("x", marked("close task"), _close_task),
    ],
)


async def _schedules(bench: Bench) -> list[Row]:
    wanted = schedules.ScheduleFilter(workspace=bench.workspace or "all", limit=LISTED)
    return [
        plain_row(s.id, s, s.name, when(s.next_at) or retold(s.status), "" if s.status == "active" else DIM)
        for s in await bench.ask(schedules.LIST, wanted)
    ]


async def _schedule(bench: Bench, listed: ScheduleView) -> list[Section]:
    schedule, firings = await asyncio.gather(
        bench.ask(schedules.SHOW, OneSchedule(listed.id)), bench.ask(schedules.HISTORY, FiringFilter(listed.id, 20))
    )
    status = retold(schedule.status)
    status = colon(status, retold(schedule.paused_for)) if schedule.paused_for else status
    return [
        (schedule.name, [retold(schedule.rule), commas((schedule.member, status)), *schedule.repositories]),
        (tr("Task"), schedule.text),
        (trc("firings", "Next"), [when(moment) for moment in schedule.next]),
        (
            tr("Firings"),
            [f"{when(f.due_at)}  {colon(retold(f.outcome), retold(str(f.result or f.reason)))}" for f in firings],
        ),
    ]


async def _toggle(bench: Bench, schedule: ScheduleView) -> None:
    await bench.ask(schedules.PAUSE if schedule.status == "active" else schedules.RESUME, OneSchedule(schedule.id))


async def _new_schedule(bench: Bench, _: object) -> None:
    async def send(values: Values) -> None:
        terms: dict[str, Any] = {name: values[name] for name in ("name", "text", "to")}
        terms[values["kind"]] = values["rule"]
        await bench.ask(schedules.ADD, schedules.NewSchedule(**terms, **where_arguments(values["where"])))

    fields = [
        Field("name", tr("Name"), required=True),
        Field("text", tr("Task"), lines=3, required=True),
        Field(
            "kind", tr("Fire"), options={"cron": tr("by a cron rule"), "every": tr("at an interval"), "at": tr("once")}
        ),
        Field("rule", trc("a rule", "When"), hint=tr("Such as 0 2 * * *, or 6h, or 02:00"), required=True),
        member_field(bench, bench.board.members),
        where_field(bench, None),
    ]
    await bench.fill(tr("New schedule"), tr("add"), fields, send)


async def _remove(bench: Bench, schedule: ScheduleView) -> None:
    await _if_confirmed(
        bench, tr("Remove the schedule"), tr("remove"), schedule.name, schedules.REMOVE, OneSchedule(schedule.id)
    )


SCHEDULES = Page(
    marked("Schedules"),
    marked("No schedules. Press n for a new one."),
    _schedules,
    _schedule,
    [
        Verb("r", marked("run now"), lambda bench, schedule: bench.ask(schedules.RUN, OneSchedule(schedule.id))),
        Verb("p", marked("pause or resume"), _toggle),
        Verb("n", marked("new"), _new_schedule, needs_item=False),
        Verb("x", marked("remove"), _remove),
    ],
)


async def _proposals(bench: Bench) -> list[Row]:
    return [plain_row(e.id, e, e.title, age(e.created_at)) for e in await bench.ask(knowledge.PROPOSALS)]


async def _proposal(bench: Bench, listed: EntryView) -> list[Section]:
    """All that accepting it would do. A list has only the start of a body."""
    entry = await bench.ask(knowledge.SHOW, Trace(listed.id))
    earlier = await bench.ask(knowledge.SHOW, Trace(entry.supersedes, 1)) if entry.supersedes else None
    run, cut = entry.origin if isinstance(entry, TracedEntry) else None, len(entry.body) > LONGEST_SECTION
    return [
        (tr("Replaces {id}", id=entry.supersedes), entry.correction),
        (entry.title, entry.body),
        (tr("It goes on"), cut and f"vivactl knowledge show {entry.id}"),
        (tr("Until now"), earlier and earlier.body),
        (tr("Kind"), tr("{kind}, for {whom}", kind=retold(entry.kind.replace("_", " ")), whom=entry.owner_name)),
        (tr("Provenance"), entry.provenance),
        (tr("Proposed by"), run and colon(tr("{member}, in {id}", member=run.member, id=run.execution_id), run.title)),
    ]


async def _accept(bench: Bench, entry: EntryView) -> None:
    reasons = [(tr(text), reason, reason) for reason, text in _REASONS.items()]
    if reason := await bench.pick(tr("Why keep it?"), reasons):
        await bench.ask(knowledge.ACCEPT, knowledge.Acceptance(entry.id, reason))


async def _reject(bench: Bench, entry: EntryView) -> None:
    await _if_confirmed(
        bench, tr("Reject the proposal"), tr("reject"), entry.title, knowledge.REJECT, knowledge.Rejection(entry.id)
    )


PROPOSALS = Page(
    marked("Proposals"),
    marked("No member has proposed anything to keep."),
    _proposals,
    _proposal,
    [Verb("a", marked("accept"), _accept), Verb("x", marked("reject"), _reject)],
)
PAGES = {"notices": NOTICES, "tasks": TASKS, "members": MEMBERS, "schedules": SCHEDULES, "proposals": PROPOSALS}
