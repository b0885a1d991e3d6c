"""Starting work: an interactive agent, a new task, a dispatch, or a continuation."""

import os
import shlex
from datetime import datetime
from typing import Any

from vivactl.client import Refusal
from vivactl.workbench.actions import Subject, place_of, run_of, task_of, variant_of
from vivactl.workbench.bench import Bench
from vivactl.workbench.forms import Field, Values, translated
from vivad.model.language import colon, commas, dated, marked, retold, sentences, tr
from vivad.model.options import RunArguments
from vivad.protocol.command import OneRun
from vivad.protocol.execution import SHOW
from vivad.protocol.run import CONTINUE, DISPATCH, RUN, Continuation, Started, TaskDispatch
from vivad.protocol.task import ADD, NewTask
from vivad.protocol.workbench import Colleague, Place

_WAYS = {"": marked("in the background"), "terminal": marked("in a terminal, with me")}
_GRANTS = {
    "": marked("none: it works alone"),
    "dispatch stop": marked("it may start and stop members on this task"),
    "create_task dispatch stop": marked("it may also split the task into subtasks"),
}


def usual_member(bench: Bench) -> str | None:
    """Who `a` starts without asking: the member last started so, or the only one who can be."""
    able = [each.name for each in _writers(bench)]
    last = bench.board.choices.get("member")
    return last if last in able else able[0] if len(able) == 1 else None


async def quick_agent(bench: Bench, subject: Subject) -> None:
    choices = [(each.name, each.about, each.name) for each in _some(_writers(bench))]
    if member := usual_member(bench) or await bench.pick(tr("Start an agent in a new worktree"), choices):
        await _open_agent(bench, {"to": member, "text": "", "where": where_field(bench, subject).value}, None)


async def new_agent(bench: Bench, subject: Subject) -> None:
    where, place = where_field(bench, subject, marked("a new worktree of {place}")), place_of(bench, subject)
    if place and place.task_id:
        where.options = {**where.options, "here": tr("this worktree: {title}", title=place.title)}
    fields = [
        Field("text", tr("Topic"), hint=tr("Names the worktree, and goes into the brief")),
        member_field(bench, [each for each in bench.board.members if each.interactive]),
        where,
    ]
    await bench.fill(tr("Start an agent in a terminal"), tr("start"), fields, lambda v: _open_agent(bench, v, place))


async def new_task(bench: Bench, subject: Subject, to: str | None = None) -> None:
    async def send(values: Values) -> None:
        where, terms = where_arguments(values["where"]), _terms(values)
        if values["to"]:
            await report_start(
                bench, await bench.ask(RUN, RunArguments(text=values["text"], to=values["to"], **terms, **where))
            )
        elif any(value for name, value in terms.items() if name != "attach"):
            hint = tr("Choose a member, or give them when you dispatch.")
            raise Refusal("USAGE", tr("A check, a grant and a limit belong to a run."), hint)
        else:
            task = await bench.ask(ADD, NewTask(values["text"], attach=terms["attach"], **where))
            bench.say(tr("Task {id} is under Tasks (T).", id=task.id))

    member = member_field(bench, bench.board.members)
    member.options = {**member.options, "": tr("nobody yet")}
    member.value = to or member.value
    fields = [
        Field("text", tr("Task"), hint=tr("What should be done?"), lines=4, required=True),
        member,
        where_field(bench, subject),
        *_term_fields(),
    ]
    await bench.fill(tr("New task"), tr("hand over"), fields, send)


async def dispatch(bench: Bench, subject: Subject) -> None:
    await dispatch_task(bench, task_of(subject), subject.title if subject else "", variant_of(bench, subject))


async def dispatch_task(bench: Bench, task: str, title: str, variant: str | None = None) -> None:
    async def send(values: Values) -> None:
        options = _terms(values)
        options |= {"prompt": values["prompt"] or None, "interactive": bool(values["way"])}
        answer = await bench.ask(DISPATCH, TaskDispatch(task=task, variant=variant, to=values["to"], **options))
        await report_start(bench, answer, bool(values["way"]))

    fields = [
        Field("prompt", tr("Prompt"), hint=tr("What this run should do, beside the task's own text"), lines=3),
        member_field(bench, bench.board.members),
        Field("way", tr("Run"), options=translated(_WAYS)),
        *_term_fields(),
    ]
    await bench.fill(colon(tr("Dispatch"), title), tr("dispatch"), fields, send)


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
    usually = tr("type it into its terminal") if run.options.interactive else tr("when this run has ended")
    label, verb = (tr("Answer"), tr("answer")) if run.question else (tr("Message"), tr("continue"))
    fields = [
        Field(
            "text",
            label,
            hint="" if run.question else tr("What should it do next?"),
            lines=3,
            required=bool(run.question),
        ),
        Field("way", tr("Run"), "terminal" if run.options.interactive else "", options=translated(_WAYS)),
        *([] if run.settled else [Field("now", tr("When"), options={"": usually, "now": tr("now: interrupt it")})]),
        Field("fresh", tr("Session"), options={"": tr("the same"), "fresh": tr("a new one, from the brief")}),
    ]
    intro = run.question or retold(run.detail) or run.summary or ""
    await bench.fill(colon(f"{verb.title()} {run.member}", run.title), verb, fields, send, intro)


async def reopen(bench: Bench, subject: Subject) -> None:
    await report_start(bench, await bench.ask(CONTINUE, Continuation(run_of(bench, subject), interactive=True)), True)


def member_field(bench: Bench, members: list[Colleague]) -> Field:
    options = {each.name: f"{each.name} ({each.about})" for each in _some(members)}
    return Field(
        "to", tr("Member"), usual_member(bench) or next((m.name for m in members if m.writes), ""), options=options
    )


def where_field(bench: Bench, subject: Subject, label: str = marked("{place}")) -> Field:
    """The repositories, starting at that of the row under the cursor."""
    repositories = [each for each in bench.board.places if each.kind == "repository"]
    repositories.sort(key=lambda each: each.workspace_id != bench.workspace)
    options = {_where(each): tr(label, place=_name(each)) for each in repositories} | {"": tr("a scratch folder")}
    if (own := place_of(bench, subject)) and own.is_owners:  # so that a review reads that one
        where = f"{own.project_id or ''} {own.path}"
        yours = tr(label, place=tr("your {name} ({branch})", name=own.title, branch=own.branch))
        return Field("where", tr("In"), where, options={where: yours} | options)
    near = next((p for p in (place_of(bench, subject), bench.place(bench.shown)) if p and p.repository), None)
    return Field("where", tr("In"), _where(near) if near else next(iter(options)), options=options)


def where_arguments(where: str) -> dict[str, Any]:
    project, _, repository = where.partition(" ")
    return {"repo": [repository], "project": project or None} if where else {"no_repo": True}


def attach_field() -> Field:
    return Field("attach", tr("Attach"), hint=tr("Files: drop them here, or type their whole paths"))


def files_in(text: str) -> list[str]:
    """A terminal quotes or escapes the spaces in a file that is dropped on it."""
    try:
        return [text] if os.path.isfile(text) else shlex.split(text)
    except ValueError:
        raise Refusal(
            "INVALID", tr("A quote is not closed."), tr("Put a path with a space or a quote in quotes.")
        ) from None


def _term_fields() -> list[Field]:
    return [
        Field("check", tr("Check"), hint=tr("A command that must pass. Default: the repository's")),
        Field("allow", tr("Grant"), options=translated(_GRANTS)),
        Field("max_cost", tr("Cost limit"), hint=tr("In USD. It covers the work that is handed out too")),
        attach_field(),
    ]


def _terms(values: Values) -> dict[str, Any]:
    try:
        limit = float(values["max_cost"].removeprefix("$")) if values["max_cost"] else None
    except ValueError:
        raise Refusal("INVALID", tr("The cost limit is not a number."), tr("Give it in USD, such as 2.50.")) from None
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
        raise Refusal(
            "NOT_FOUND", tr("No member can do this."), tr("Add one with `vivactl init` or `vivactl member add`.")
        )
    return members


async def _open_agent(bench: Bench, values: Values, here: Place | None) -> None:
    member, text = values["to"], values["text"]
    writes = any(each.name == member for each in _writers(bench))
    options: dict[str, Any] = {"to": member, "interactive": True, "mode": "write" if writes else "read_only"}
    bench.say(tr("Starting {member}…", member=member))
    if here and here.task_id and values["where"] == "here":
        request = TaskDispatch(task=here.task_id, variant=here.variant, prompt=text or None, **options)
        answer = await bench.ask(DISPATCH, request)
    else:
        title = commas((member, dated(datetime.now(), "%a %H:%M")))
        text = text or f"{title}\n\n" + tr("The owner is at the terminal, and will say what to do.")
        answer = await bench.ask(RUN, RunArguments(text=text, **options, **where_arguments(values["where"])))
    if writes:
        bench.remember("member", member)
    await report_start(bench, answer, True)


async def report_start(bench: Bench, answer: Started, interactive: bool = False) -> None:
    if answer.execution_id is None:
        queued = tr("Task {id} is queued: {why}.", id=answer.task_id, why=retold(answer.waiting))
        bench.say(sentences((queued, retold(answer.note))))
    elif interactive:
        run = await bench.ask(SHOW, OneRun(answer.execution_id))
        await bench.catch_up()
        bench.clear_notifications()
        await bench.open_run(run.id, run.work_location.path, run.member)
        bench.sidebar.point_at_places()
    else:
        bench.say(sentences((tr("Task {id} is running.", id=answer.task_id), retold(answer.note))))
