"""What the owner can do with a worktree or an agent, short of starting or finishing its work."""

from vivactl.client import Refusal
from vivactl.executions import evidence_text
from vivactl.text import elapsed, when
from vivactl.workbench.bench import Bench
from vivactl.workbench.dialogs import Section, document
from vivad.model.language import colon, commas, names, retold, tr, trc
from vivad.model.wording import dollars
from vivad.protocol.command import OneRun
from vivad.protocol.execution import SHOW, STOP, Stop
from vivad.protocol.network import ALLOW, Allowing
from vivad.protocol.status import DISMISS, Dismissal
from vivad.protocol.task import SHOW as SHOW_TASK
from vivad.protocol.task import ShownTask, TaskTree
from vivad.protocol.workbench import Agent, Place
from vivad.protocol.worktree import PATH, OfVariant

Subject = Place | Agent | None  # the row under the cursor


def task_of(subject: Subject) -> str:
    if subject is None or subject.task_id is None:
        raise Refusal("USAGE", tr("This needs a worktree or an agent."), tr("Move the cursor to one."))
    return subject.task_id


def run_of(bench: Bench, subject: Subject) -> str:
    """The execution meant, or else its task, which stands for its latest."""
    task = task_of(subject)
    if isinstance(subject, Place):
        live = (agent.id for agent in bench.board.agents if agent.live and agent.path == subject.path)
        return next(live, subject.execution_id or task)
    return subject.id if subject and subject.path else task


def place_of(bench: Bench, subject: Subject) -> Place | None:
    return bench.place(subject.path) if isinstance(subject, Agent) else subject


async def choose(bench: Bench, subject: Subject) -> None:
    if isinstance(subject, Agent):
        await bench.open_agent(subject)
    elif subject:
        await bench.open_place(subject.path)


async def show_log(bench: Bench, subject: Subject) -> None:
    execution = await bench.ask(SHOW, OneRun(run_of(bench, subject)))
    await bench.open_run(execution.id, execution.work_location.path, execution.member)


async def stop(bench: Bench, subject: Subject) -> None:
    id, task = run_of(bench, subject), task_of(subject)
    going = [each for each in bench.board.agents if each.task_id == task and (each.live or each.path is None)]
    reached = [each for each in going if each.id == id]
    if not (reached := reached or going):
        bench.say(tr("Nothing of this task is running or queued."))
    elif await bench.confirm(
        tr("Stop"),
        tr("stop"),
        ("", [colon(tr("{text} ({aside})", text=a.member, aside=retold(a.state)), a.title) for a in reached]),
    ):
        await bench.ask(STOP, Stop(id if [each.id for each in reached] == [id] else task))
        bench.say(tr("Stopped."))


async def dismiss(bench: Bench, subject: Subject) -> None:
    answer = await bench.ask(DISMISS, Dismissal(run_of(bench, subject)))
    bench.say(tr("Dismissed.") if answer.dismissed else tr("It does not need you."))


async def allow_hosts(bench: Bench, subject: Subject) -> None:
    run = await bench.ask(SHOW, OneRun(run_of(bench, subject)))
    if not run.refused_hosts:
        bench.say(tr("It was refused no host."))
    elif await bench.confirm(tr("Allow these hosts"), tr("allow"), ("", run.refused_hosts)):
        await bench.ask(ALLOW, Allowing(run.id, run.refused_hosts))
        bench.say(tr("Allowed."))


async def review(bench: Bench, subject: Subject) -> None:
    path, arguments = await _folder_for(bench, subject)
    bench.terminals.view(path, tr("diff"), " ".join(["diff", *arguments]), ["diff", *arguments])
    await bench.open_place(path)


async def edit(bench: Bench, subject: Subject) -> None:
    path, arguments = await _folder_for(bench, subject)
    bench.terminals.edit(path, arguments)
    await bench.open_place(path)


async def inspect(bench: Bench, subject: Subject) -> None:
    task = await bench.ask(SHOW_TASK, ShownTask(task_of(subject)))
    await bench.read(
        commas((tr("Task {id}", id=task.id), trc("a task", "open") if task.status == "open" else tr("closed"))),
        document(*task_sections(task)),
    )


def task_sections(task: TaskTree) -> list[Section]:
    sections: list[Section] = [("", task.intent), (tr("It did not start"), retold(task.problem))]
    sections += [(tr("Queued for {member}", member=each.member), retold(each.waiting)) for each in task.queued]
    sections += [(tr("Changes on {branch}", branch=each.branch), evidence_text([each])) for each in task.outputs]
    sections.append((tr("Left unfinished"), task.unfinished))
    for run in reversed(task.executions):
        took = elapsed(run.started_at, run.finished_at)
        facts = commas((run.id, when(run.started_at), took, dollars(run.cost_usd)))
        check = run.check and run.check.passed is False and run.check.output_tail
        refused = run.refused_hosts and tr("It was refused {hosts}; h allows that.", hosts=names(run.refused_hosts))
        asked = run.question and tr("It asked: {question}", question=run.question)
        story = [facts, refused or None, asked, retold(run.detail), check, run.summary]
        sections.append((colon(run.member, retold(run.verdict)), list(filter(None, story))))
    return sections


def variant_of(bench: Bench, subject: Subject) -> str | None:
    place = place_of(bench, subject)
    return place.variant if place else None


async def _folder_for(bench: Bench, subject: Subject) -> tuple[str, list[str]]:
    """The folder of the subject's work, with its terminals open, and the arguments that name that work."""
    task, variant = task_of(subject), variant_of(bench, subject)
    path = (await bench.ask(PATH, OfVariant(task, variant))).path
    await bench.open_terminals(path)
    return path, [task, *([f"--variant={variant}"] if variant else [])]
