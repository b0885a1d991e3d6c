"""Taking up work that is there already: a worktree of the owner's, a pull request, or a branch."""

from vivactl.client import Refusal
from vivactl.workbench.actions import Subject, place_of
from vivactl.workbench.bench import Bench
from vivactl.workbench.forms import Field, Values
from vivactl.workbench.starting import dispatch_task, member_field, report_start, where_arguments, where_field
from vivad.model.language import tr
from vivad.model.options import RunArguments
from vivad.protocol.pr import PR, FromPull
from vivad.protocol.run import DISPATCH, RUN, TaskDispatch
from vivad.protocol.worktree import ADOPT, Adoption


async def adopt(bench: Bench, subject: Subject) -> None:
    place = place_of(bench, subject)
    if place is None or not (place.is_owners or place.kind == "repository"):
        raise Refusal("USAGE", tr("This is no worktree of yours."), tr("Move the cursor to one."))
    adopted = await bench.ask(ADOPT, Adoption(place.path, project=place.project_id))
    await dispatch_task(bench, adopted.task_id, place.title)


async def take_pull(bench: Bench, subject: Subject) -> None:
    made: dict[tuple[str, ...], str] = {}  # A refused dispatch brings the form back, and must not make a second task.

    async def send(values: Values) -> None:
        pull, text, where = key = values["pull"], values["text"], values["where"]
        if key not in made:
            project, _, repository = where.partition(" ")
            made[key] = (await bench.ask(PR, FromPull(pull, text or None, repository, project or None))).id
        request = TaskDispatch(task=made[key], to=values["to"], mode=None if text else "read_only")
        await report_start(bench, await bench.ask(DISPATCH, request))

    where = where_field(bench, subject)
    where.options = {value: label for value, label in where.options.items() if value}
    if not where.options:
        raise Refusal("NOT_FOUND", tr("There is no repository."), tr("Add one with `vivactl repo add`."))
    fields = [
        Field("pull", tr("Pull request"), hint=tr("Its number or URL"), required=True),
        Field("text", tr("Task"), hint=tr("Default: review it"), lines=3),
        member_field(bench, bench.board.members),
        where,
    ]
    await bench.fill(tr("Take up a pull request"), tr("hand over"), fields, send)


async def task_on_branch(bench: Bench, subject: Subject) -> None:
    async def send(values: Values) -> None:
        place = where_arguments(values["where"])
        place |= {name: values[name] or None for name in ("branch", "dir")}
        await report_start(bench, await bench.ask(RUN, RunArguments(text=values["text"], to=values["to"], **place)))

    fields = [
        Field("text", tr("Task"), hint=tr("What should be done?"), lines=4, required=True),
        Field("branch", tr("Branch"), hint=tr("One that exists, or a new one. Default: Viva's own")),
        Field("dir", tr("Folder"), hint=tr("From the repository's top, such as packages/web")),
        member_field(bench, bench.board.members),
        where_field(bench, subject),
    ]
    await bench.fill(tr("New task"), tr("hand over"), fields, send)
