"""The screens for what needs the owner, tasks, members, schedules and proposals."""

import asyncio
from typing import Any

from vivactl.client import Record
from vivactl.text import when
from vivactl.workbench import housekeeping
from vivactl.workbench.actions import task_sections
from vivactl.workbench.bench import Bench
from vivactl.workbench.browser import Page, Verb
from vivactl.workbench.colours import BAD, DIM, WARN
from vivactl.workbench.dialogs import LONGEST_SECTION, Section
from vivactl.workbench.forms import Field, Values
from vivactl.workbench.lines import age
from vivactl.workbench.rows import Row, plain_row
from vivactl.workbench.starting import continue_run, dispatch_task, member_field, new_task, where_arguments, where_field
from vivad.model.notice import Notice
from vivad.protocol import knowledge, principle, skill
from vivad.protocol import member as members
from vivad.protocol import schedule as schedules
from vivad.protocol import task as tasks
from vivad.protocol.command import Args, Command, OneTask, SomeTasks
from vivad.protocol.knowledge import EntryView, Trace, TracedEntry
from vivad.protocol.member import MemberView
from vivad.protocol.schedule import FiringFilter, OneSchedule, ScheduleView
from vivad.protocol.status import DISMISS, Dismissal
from vivad.protocol.task import TaskFilter, TaskView

LISTED = 500
_REASONS = {
    "recurred": "It came up more than once",
    "surprised": "It was not what anyone expected",
    "stressed": "I stressed it",
    "costly": "It is costly to work out again",
}


async def _if_confirmed(bench: Bench, question: str, name: str, command: Command[Args, Any], args: Args) -> None:
    if await bench.confirm(question, question.split()[0].lower(), ("", name)):
        await bench.ask(command, args)


async def _notices(bench: Bench) -> list[Row]:
    colours = {"question": WARN, "failure": BAD}
    names = {each.id: f"{each.member}: {each.title}" for each in bench.board.agents}
    return [
        plain_row(n.id, n, names.get(n.id, n.text), age(n.at), colours.get(n.kind, "")) for n in bench.board.notices
    ]


async def _notice(bench: Bench, notice: Notice) -> list[Section]:
    task = task_sections(await bench.ask(tasks.SHOW, OneTask(notice.task_id))) if notice.task_id else []
    about = [("Task", task[0][1]), *task[1:]] if task else []
    step = "Press c to answer." if notice.kind == "question" else notice.hint
    return [(notice.kind.replace("_", " ").capitalize(), notice.text), ("Next step", step), *about]


async def _open_notice(bench: Bench, notice: Notice) -> None:
    if agent := next((each for each in bench.board.agents if each.id == notice.id), None):
        await bench.open_agent(agent)
    else:
        bench.say(notice.hint)


async def _take_up(bench: Bench, notice: Notice) -> None:
    if any(each.id == notice.id for each in bench.board.agents):
        await continue_run(bench, notice.id)
    elif notice.task_id:
        await dispatch_task(bench, notice.task_id, notice.task_id)
    else:
        bench.say(notice.hint)


NOTICES = Page(
    "What needs you",
    "Nothing needs you.",
    _notices,
    _notice,
    [
        Verb("enter", "open", _open_notice, leaves=True),
        Verb("c", "answer or continue", _take_up, leaves=True),
        Verb(".", "dismiss", lambda bench, notice: bench.ask(DISMISS, Dismissal(notice.id))),
    ],
)


async def _tasks(bench: Bench) -> list[Row]:
    found = await bench.ask(tasks.LIST, TaskFilter(status="open", workspace=bench.workspace or "all", limit=LISTED))
    return [plain_row(t.id, t, t.title, age(t.created_at) if t.assignees else "new") for t in found]


async def _task(bench: Bench, task: TaskView) -> list[Section]:
    return [
        (f"{task.id}, {task.kind}", task.repositories or "No repository"),
        *task_sections(await bench.ask(tasks.SHOW, OneTask(task.id))),
    ]


async def _open_task(bench: Bench, task: TaskView) -> None:
    if place := next((each for each in bench.board.places if each.task_id == task.id), None):
        await bench.open_place(place.path)
    elif agent := next((each for each in bench.board.agents if each.task_id == task.id), None):
        await bench.open_agent(agent)
    else:
        bench.say("It has no worktree, and no recent run.")


async def _close_task(bench: Bench, task: TaskView) -> None:
    await _if_confirmed(bench, "Close the task", task.title, tasks.CLOSE, SomeTasks(task.id))


TASKS = Page(
    "Open tasks",
    "No task is open. Press n for a new one.",
    _tasks,
    _task,
    [
        Verb("enter", "open", _open_task, leaves=True),
        Verb("d", "dispatch", lambda bench, task: dispatch_task(bench, task.id, task.title), leaves=True),
        Verb("n", "new", lambda bench, _: new_task(bench, None), needs_item=False),
        Verb("e", "edit", lambda bench, task: housekeeping.edit_task(bench, task.id)),
        Verb("x", "close task", _close_task),
    ],
)


async def _members(bench: Bench) -> list[Row]:
    return [plain_row(each.id, each, each.name, each.role) for each in await bench.ask(members.LIST)]


async def _member(bench: Bench, member: MemberView) -> list[Section]:
    name = member.name
    history, entries, principles, skills = await asyncio.gather(
        bench.ask(members.HISTORY, members.History(name, 30)),
        bench.ask(knowledge.LIST, knowledge.Listing(member=name)),
        bench.ask(principle.LIST, knowledge.Whose(member=name)),
        bench.ask(skill.LIST, knowledge.Whose(member=name)),
    )
    known = [each for each in entries if each.kind != "principle"]
    return [
        (name, [f"{member.role}, thinks with {member.engine}, since {when(member.created_at)}", member.notes]),
        ("Principles", [f"• {each.title}" for each in principles]),
        ("Knowledge", [f"• {each.title}: {each.body[:300]}" for each in known] or "None yet."),
        ("Skills", [f"• {each.name}: {each.description}" for each in skills if not each.forgotten]),
        ("History", [_moment(each) for each in reversed(history)]),
    ]


def _moment(moment: Record) -> str:
    what = moment["type"].removeprefix("member.").replace(".", " ").replace("_", " ")
    return f"{age(moment['at']):>4}  {'' if what == 'episode' else f'{what}: '}{moment['text']}"


MEMBERS = Page(
    "Members",
    "No members yet. Run `vivactl init`, or `vivactl member add`.",
    _members,
    _member,
    [
        Verb("n", "new task", lambda bench, member: new_task(bench, None, member.name)),
        Verb("p", "principle", housekeeping.add_principle),
        Verb("s", "session", housekeeping.resume_session, leaves=True),
        Verb("r", "rename", housekeeping.rename),
        Verb("x", "retire", housekeeping.retire),
    ],
)


async def _schedules(bench: Bench) -> list[Row]:
    return [
        plain_row(s.id, s, s.name, when(s.next_at) or s.status, "" if s.status == "active" else DIM)
        for s in await bench.ask(schedules.LIST, schedules.ScheduleFilter(limit=LISTED))
    ]


async def _schedule(bench: Bench, listed: ScheduleView) -> list[Section]:
    schedule, firings = await asyncio.gather(
        bench.ask(schedules.SHOW, OneSchedule(listed.id)), bench.ask(schedules.HISTORY, FiringFilter(listed.id, 20))
    )
    status = ": ".join(filter(None, (schedule.status, schedule.paused_for)))
    return [
        (schedule.name, [schedule.rule, f"{schedule.member}, {status}", *schedule.repositories]),
        ("Task", schedule.text),
        ("Next", [when(moment) for moment in schedule.next]),
        ("Firings", [f"{when(f.due_at)}  {f.outcome}: {f.result or f.reason}" for f in firings]),
    ]


async def _toggle(bench: Bench, schedule: ScheduleView) -> None:
    await bench.ask(schedules.PAUSE if schedule.status == "active" else schedules.RESUME, OneSchedule(schedule.id))


async def _new_schedule(bench: Bench, _: object) -> None:
    async def send(values: Values) -> None:
        terms: dict[str, Any] = {name: values[name] for name in ("name", "text", "to")}
        terms[values["kind"]] = values["rule"]
        await bench.ask(schedules.ADD, schedules.NewSchedule(**terms, **where_arguments(values["where"])))

    fields = [
        Field("name", "Name", required=True),
        Field("text", "Task", lines=3, required=True),
        Field("kind", "Fire", options={"cron": "by a cron rule", "every": "at an interval", "at": "once"}),
        Field("rule", "When", hint="Such as 0 2 * * *, or 6h, or 02:00", required=True),
        member_field(bench, bench.board.members),
        where_field(bench, None),
    ]
    await bench.fill("New schedule", "add", fields, send)


async def _remove(bench: Bench, schedule: ScheduleView) -> None:
    await _if_confirmed(bench, "Remove the schedule", schedule.name, schedules.REMOVE, OneSchedule(schedule.id))


SCHEDULES = Page(
    "Schedules",
    "No schedules. Press n for a new one.",
    _schedules,
    _schedule,
    [
        Verb("r", "run now", lambda bench, schedule: bench.ask(schedules.RUN, OneSchedule(schedule.id))),
        Verb("p", "pause or resume", _toggle),
        Verb("n", "new", _new_schedule, needs_item=False),
        Verb("x", "remove", _remove),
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
        (f"Replaces {entry.supersedes}", entry.correction),
        (entry.title, entry.body),
        ("It goes on", cut and f"vivactl knowledge show {entry.id}"),
        ("Until now", earlier and earlier.body),
        ("Kind", f"{entry.kind.replace('_', ' ')}, for {entry.owner_name}"),
        ("Provenance", entry.provenance),
        ("Proposed by", run and f"{run.member}, in {run.execution_id}: {run.title}"),
    ]


async def _accept(bench: Bench, entry: EntryView) -> None:
    reasons = [(text, reason, reason) for reason, text in _REASONS.items()]
    if reason := await bench.pick("Why keep it?", reasons):
        await bench.ask(knowledge.ACCEPT, knowledge.Acceptance(entry.id, reason))


async def _reject(bench: Bench, entry: EntryView) -> None:
    await _if_confirmed(bench, "Reject the proposal", entry.title, knowledge.REJECT, knowledge.Rejection(entry.id))


PROPOSALS = Page(
    "Proposals",
    "No member has proposed anything to keep.",
    _proposals,
    _proposal,
    [Verb("a", "accept", _accept), Verb("x", "reject", _reject)],
)
PAGES = {"notices": NOTICES, "tasks": TASKS, "members": MEMBERS, "schedules": SCHEDULES, "proposals": PROPOSALS}
