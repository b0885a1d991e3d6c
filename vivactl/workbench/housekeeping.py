"""Changing what exists: a task, a member, a project's workspace. And taking up an imported session."""

from pathlib import Path

from vivactl.client import Refusal
from vivactl.text import when
from vivactl.workbench.actions import Subject, place_of, task_of
from vivactl.workbench.bench import Bench
from vivactl.workbench.forms import Field, Values
from vivactl.workbench.starting import attach_field, files_in, report_start
from vivad.model.language import tr
from vivad.protocol import member as members
from vivad.protocol import principle, project, session
from vivad.protocol.member import MemberView
from vivad.protocol.task import EDIT, SHOW, ShownTask, TaskEdit


async def edit_task_here(bench: Bench, subject: Subject) -> None:
    await edit_task(bench, task_of(subject))


async def edit_task(bench: Bench, id: str) -> None:
    async def send(values: Values) -> None:
        text = None if values["text"] == task.intent.strip() else values["text"]
        title = None if values["title"] == task.title else values["title"]
        edit = TaskEdit(id, text, title, files_in(values["attach"]), [values["detach"]] if values.get("detach") else [])
        if edit != TaskEdit(id):
            await bench.ask(EDIT, edit)

    task = await bench.ask(SHOW, ShownTask(id))
    names = {Path(path).name: Path(path).name for path in task.attachments}
    fields = [
        Field("text", tr("Task"), task.intent, lines=6, required=True),
        Field("title", tr("Title"), task.title, required=True),
        attach_field(),
        *([Field("detach", tr("Detach"), options={"": tr("nothing"), **names})] if names else []),
    ]
    await bench.fill(tr("Edit task {id}", id=id), tr("save"), fields, send)


async def move_project(bench: Bench, subject: Subject) -> None:
    place = place_of(bench, subject)
    if not (place and place.project_id):
        raise Refusal("USAGE", tr("This needs a project."), tr("Move the cursor to a repository or a worktree."))
    choices = [(name, "", id) for id, name in bench.board.workspaces.items() if id != place.workspace_id]
    if not choices:
        raise Refusal("NOT_FOUND", tr("There is no other workspace."), tr("Add one with `vivactl workspace add NAME`."))
    if workspace := await bench.pick(tr("Move the project to"), choices):
        moved = await bench.ask(project.MOVE, project.Moving(place.project_id, workspace))
        bench.say(tr("{project} is in {workspace}.", project=moved.name, workspace=moved.workspace))


async def rename(bench: Bench, member: MemberView) -> None:
    async def send(values: Values) -> None:
        await bench.ask(members.RENAME, members.Renaming(member.id, values["name"]))

    await bench.fill(
        tr("Rename {name}", name=member.name), tr("rename"), [Field("name", tr("Name"), required=True)], send
    )


async def retire(bench: Bench, member: MemberView) -> None:
    if await bench.confirm(
        tr("Retire {name}", name=member.name), tr("retire"), ("", tr("Its history and knowledge stay."))
    ):
        await bench.ask(members.RETIRE, members.Retiring(member.id))


async def add_principle(bench: Bench, member: MemberView) -> None:
    async def send(values: Values) -> None:
        rule = principle.NewPrinciple(text=values["text"], member=values["for"] or None, team=not values["for"])
        await bench.ask(principle.ADD, rule)

    whose = Field("for", tr("For"), member.id, options={member.id: member.name, "": tr("the whole team")})
    await bench.fill(tr("New principle"), tr("add"), [Field("text", tr("Rule"), lines=3, required=True), whose], send)


async def resume_session(bench: Bench, member: MemberView) -> None:
    sessions = await bench.ask(session.LIST, session.Listing(member=member.id, limit=1000))
    choices = [(each.title, when(each.started_at) or "", each.id) for each in sessions if not each.execution_id]
    if not choices:
        raise Refusal(
            "NOT_FOUND",
            tr("{name} has no imported session.", name=member.name),
            tr("See `vivactl session import --help`."),
        )
    if id := await bench.pick(tr("Resume in a terminal"), choices):
        await report_start(bench, await bench.ask(session.RESUME, session.Resuming(id=id, interactive=True)), True)
