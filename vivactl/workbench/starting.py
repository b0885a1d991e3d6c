"""Starting work: an interactive agent, a new task, a dispatch, or a continuation."""

import os
import shlex
from datetime import datetime
from typing import Any

from vivactl.client import Refusal
from vivactl.workbench.actions import Subject, place_of, run_of, task_of, variant_of
from vivactl.workbench.bench import Bench
from vivactl.workbench.forms import Field, Values
from vivad.model.options import RunArguments
from vivad.protocol.command import OneRun
from vivad.protocol.execution import SHOW
from vivad.protocol.run import CONTINUE, DISPATCH, RUN, Continuation, Started, TaskDispatch
from vivad.protocol.task import ADD, NewTask
from vivad.protocol.workbench import Colleague, Place

_WAYS = {"": "in the background", "terminal": "in a terminal, with me"}
_GRANTS = {
    "": "none: it works alone",
    "dispatch stop": "it may start and stop members on this task",
    "create_task dispatch stop": "it may also split the task into subtasks",
}


def usual_member(bench: Bench) -> str | None:
    """Who `a` starts without asking: the member last started so, or the only one who can be."""
    able = [each.name for each in _writers(bench)]
    last = bench.board.choices.get("member")
    return last if last in able else able[0] if len(able) == 1 else None


async def quick_agent(bench: Bench, subject: Subject) -> None:
    choices = [(each.name, each.about, each.name) for each in _some(_writers(bench))]
    if member := usual_member(bench) or await bench.pick("Start an agent in a new worktree", choices):
        await _open_agent(bench, {"to": member, "text": "", "where": where_field(bench, subject).value}, None)


async def new_agent(bench: Bench, subject: Subject) -> None:
    where, place = where_field(bench, subject, "a new worktree of "), place_of(bench, subject)
    if place and place.task_id:
        where.options = {**where.options, "here": f"this worktree: {place.title}"}
    fields = [
        Field("text", "Topic", hint="Names the worktree, and goes into the brief"),
        member_field(bench, [each for each in bench.board.members if each.interactive]),
        where,
    ]
    await bench.fill("Start an agent in a terminal", "start", fields, lambda v: _open_agent(bench, v, place))


async def new_task(bench: Bench, subject: Subject, to: str | None = None) -> None:
    async def send(values: Values) -> None:
        where, terms = where_arguments(values["where"]), _terms(values)
        if values["to"]:
            await report_start(
                bench, await bench.ask(RUN, RunArguments(text=values["text"], to=values["to"], **terms, **where))
            )
        elif any(value for name, value in terms.items() if name != "attach"):
            hint = "Choose a member, or give them when you dispatch."
            raise Refusal("USAGE", "A check, a grant and a limit belong to a run.", hint)
        else:
            task = await bench.ask(ADD, NewTask(values["text"], attach=terms["attach"], **where))
            bench.say(f"Task {task.id} is under Tasks (T).")

    member = member_field(bench, bench.board.members)
    member.options = {**member.options, "": "nobody yet"}
    member.value = to or member.value
    fields = [
        Field("text", "Task", hint="What should be done?", lines=4, required=True),
        member,
        where_field(bench, subject),
        *_term_fields(),
    ]
    await bench.fill("New task", "hand over", fields, send)


async def dispatch(bench: Bench, subject: Subject) -> None:
    await dispatch_task(bench, task_of(subject), subject.title if subject else "", variant_of(bench, subject))


async def dispatch_task(bench: Bench, task: str, title: str, variant: str | None = None) -> None:
    async def send(values: Values) -> None:
        options = _terms(values)
        options |= {"prompt": values["prompt"] or None, "interactive": bool(values["way"])}
        answer = await bench.ask(DISPATCH, TaskDispatch(task=task, variant=variant, to=values["to"], **options))
        await report_start(bench, answer, bool(values["way"]))

    fields = [
        Field("prompt", "Prompt", hint="What this run should do, beside the task's own text", lines=3),
        member_field(bench, bench.board.members),
        Field("way", "Run", options=_WAYS),
        *_term_fields(),
    ]
    await bench.fill(f"Dispatch: {title}", "dispatch", fields, send)


async def continue_(bench: Bench, subject: Subject) -> None:
    await continue_run(bench, run_of(bench, subject))


async def continue_run(bench: Bench, id: str) -> None:
    async def send(values: Values) -> None:
        how: dict[str, Any] = {"now": bool(values.get("now")), "fresh": bool(values["fresh"])}
        answer = await bench.ask(
            CONTINUE, Continuation(run.id, values["text"] or None, interactive=bool(values["way"]), **how)
        )
        await report_start(bench, answer, bool(values["way"]))

    run = await bench.ask(SHOW, OneRun(id))
    usually = "type it into its terminal" if run.options.interactive else "when this run has ended"
    label, verb = ("Answer", "answer") if run.question else ("Message", "continue")
    fields = [
        Field(
            "text", label, hint="" if run.question else "What should it do next?", lines=3, required=bool(run.question)
        ),
        Field("way", "Run", "terminal" if run.options.interactive else "", options=_WAYS),
        *([] if run.settled else [Field("now", "When", options={"": usually, "now": "now: interrupt it"})]),
        Field("fresh", "Session", options={"": "the same", "fresh": "a new one, from the brief"}),
    ]
    intro = run.question or run.detail or run.summary or ""
    await bench.fill(f"{verb.title()} {run.member}: {run.title}", verb, fields, send, intro)


async def reopen(bench: Bench, subject: Subject) -> None:
    await report_start(bench, await bench.ask(CONTINUE, Continuation(run_of(bench, subject), interactive=True)), True)


def member_field(bench: Bench, members: list[Colleague]) -> Field:
    options = {each.name: f"{each.name} ({each.about})" for each in _some(members)}
    return Field(
        "to", "Member", usual_member(bench) or next((m.name for m in members if m.writes), ""), options=options
    )


def where_field(bench: Bench, subject: Subject, lead: str = "") -> Field:
    """The repositories, starting at that of the row under the cursor."""
    repositories = [each for each in bench.board.places if each.kind == "repository"]
    repositories.sort(key=lambda each: each.workspace_id != bench.workspace)
    options = {_where(each): lead + _name(each) for each in repositories} | {"": "a scratch folder"}
    if (own := place_of(bench, subject)) and own.is_owners:  # so that a review reads that one
        where = f"{own.project_id or ''} {own.path}"
        return Field("where", "In", where, options={where: f"{lead}your {own.title} ({own.branch})"} | options)
    near = next((p for p in (place_of(bench, subject), bench.place(bench.shown)) if p and p.repository), None)
    return Field("where", "In", _where(near) if near else next(iter(options)), options=options)


def where_arguments(where: str) -> dict[str, Any]:
    project, _, repository = where.partition(" ")
    return {"repo": [repository], "project": project or None} if where else {"no_repo": True}


def attach_field() -> Field:
    return Field("attach", "Attach", hint="Files: drop them here, or type their whole paths")


def files_in(text: str) -> list[str]:
    """A terminal quotes or escapes the spaces in a file that is dropped on it."""
    try:
        return [text] if os.path.isfile(text) else shlex.split(text)
    except ValueError:
        raise Refusal("INVALID", "A quote is not closed.", "Put a path with a space or a quote in quotes.") from None


def _term_fields() -> list[Field]:
    return [
        Field("check", "Check", hint="A command that must pass. Default: the repository's"),
        Field("allow", "Grant", options=_GRANTS),
        Field("max_cost", "Cost limit", hint="In USD. It covers the work that is handed out too"),
        attach_field(),
    ]


def _terms(values: Values) -> dict[str, Any]:
    try:
        limit = float(values["max_cost"].removeprefix("$")) if values["max_cost"] else None
    except ValueError:
        raise Refusal("INVALID", "The cost limit is not a number.", "Give it in USD, such as 2.50.") from None
    terms = {"check": values["check"] or None, "allow": values["allow"].split(), "max_cost": limit}
    return terms | {"attach": files_in(values["attach"])}


def _where(place: Place) -> str:
    return f"{place.project_id or ''} {place.repository}"


def _name(repository: Place) -> str:
    same = repository.project in (None, repository.title)
    return repository.title if same else f"{repository.title} ({repository.project})"


def _writers(bench: Bench) -> list[Colleague]:
    return [each for each in bench.board.members if each.writes and each.interactive]


def _some(members: list[Colleague]) -> list[Colleague]:
    if not members:
        raise Refusal("NOT_FOUND", "No member can do this.", "Add one with `vivactl init` or `vivactl member add`.")
    return members


async def _open_agent(bench: Bench, values: Values, here: Place | None) -> None:
    member, text = values["to"], values["text"]
    writes = any(each.name == member for each in _writers(bench))
    options: dict[str, Any] = {"to": member, "interactive": True, "mode": "write" if writes else "read_only"}
    bench.say(f"Starting {member}…")
    if here and here.task_id and values["where"] == "here":
        request = TaskDispatch(task=here.task_id, variant=here.variant, prompt=text or None, **options)
        answer = await bench.ask(DISPATCH, request)
    else:
        text = text or f"{member}, {datetime.now():%a %H:%M}\n\nThe owner is at the terminal, and will say what to do."
        answer = await bench.ask(RUN, RunArguments(text=text, **options, **where_arguments(values["where"])))
    if writes:
        bench.remember("member", member)
    await report_start(bench, answer, True)


async def report_start(bench: Bench, answer: Started, interactive: bool = False) -> None:
    if answer.execution_id is None:
        bench.say(f"Task {answer.task_id} is queued: {answer.waiting}. {answer.note or ''}".strip())
    elif interactive:
        run = await bench.ask(SHOW, OneRun(answer.execution_id))
        await bench.catch_up()
        bench.clear_notifications()
        await bench.open_run(run.id, run.work_location.path, run.member)
        bench.sidebar.point_at_places()
    else:
        bench.say(f"Task {answer.task_id} is running. {answer.note or ''}".strip())
