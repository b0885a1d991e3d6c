"""The commands that ask for a run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta
from msgspec.structs import replace

from vivad.agents.prices import unpriced_note
from vivad.api.call import Call
from vivad.api.command import Id, command
from vivad.api.gate import convert, refuse_owners_options
from vivad.api.handlers.task import task_for
from vivad.api.vetting import Vetted, find_repositories, vet
from vivad.followup.continuation import continue_execution
from vivad.model.errors import VivaError
from vivad.model.execution import Dispatch
from vivad.model.options import (
    OWNERS_OPTIONS,
    Arguments,
    DispatchArguments,
    RunArguments,
    Text,
    about,
)
from vivad.model.work import Task
from vivad.runs.intake import kind_for, submit
from vivad.runs.queue import Queue
from vivad.sandbox.passed import keep_passed
from vivad.sandbox.spec import require_sandbox
from vivad.worktrees.worktrees import worktrees_of

BATCH_LIMIT = 10_000
_LISTS = ("repo", "after", "allow", "allow_write", "allow_socket", "pass_env")
Answer = dict[str, str | bool | None]


class TaskDispatch(DispatchArguments, kw_only=True):
    task: Annotated[str, about("The task to work on.")]


class Batch(Arguments):
    runs: Annotated[list[dict[str, Any]], Meta(min_length=1, max_length=BATCH_LIMIT)]
    defaults: dict[str, Any] = {}
    lines: Annotated[list[int], about("Where each run stands in its file, for errors.")] = []


class Continuation(Id):
    text: Annotated[Text | None, about("An answer, or what to do next.")] = None
    interactive: bool = False
    grant: str | None = None


@command("run", needs="dispatch", also="create_task", changes=True, owners_options=OWNERS_OPTIONS)
async def run(call: Call, args: RunArguments) -> Answer:
    """Create a task and dispatch it to a member. From inside a run it is a subtask, and needs create_task too."""
    vetted = await vet(call, args)
    repositories = await find_repositories(call, args.repo, args.no_repo)
    (answer,) = await dispatched(call, lambda: [_new_run(call, args, vetted, repositories)], single=True)
    return answer


@command("run.batch", needs="dispatch", also="create_task", changes=True, tool=False)
async def run_batch(call: Call, args: Batch) -> list[Answer]:
    """Many runs at once. All are queued, or none."""
    found: dict[object, list[Path]] = {}
    ready = []
    for line, fields in zip(args.lines or range(1, len(args.runs) + 1), args.runs, strict=False):
        with _line(line):
            given = _over_defaults(fields, args.defaults)
            refuse_owners_options(call, OWNERS_OPTIONS, given)
            each: RunArguments = convert(given, RunArguments, "run")
            if (place := (*each.repo, each.no_repo)) not in found:
                found[place] = await find_repositories(call, each.repo, each.no_repo)
            ready.append((line, each, await vet(call, each), found[place]))

    def queue_all() -> list[Dispatch]:
        dispatches = []
        for line, each, vetted, repositories in ready:
            with _line(line):
                dispatches.append(_new_run(call, each, vetted, repositories))
        return dispatches

    return await dispatched(call, queue_all)


@command("dispatch", needs="dispatch", changes=True, owners_options=OWNERS_OPTIONS)
async def dispatch(call: Call, args: TaskDispatch) -> Answer:
    """Have a member work on an existing task."""
    vetted = await vet(call, args)
    (answer,) = await dispatched(call, lambda: [queue_run(call, call.task(args.task), vetted)], single=True)
    return answer


@command("continue", needs="dispatch", changes=True, owners_options=frozenset({"interactive"}))
async def continue_(call: Call, args: Continuation) -> Answer:
    """Go on with an execution's work in a new one: same member and place, and the same session where possible."""
    earlier = call.execution(args.id)
    await require_sandbox(call.viva, earlier.options)
    options = replace(earlier.options, interactive=args.interactive)
    (answer,) = await dispatched(
        call, lambda: [continue_execution(call.viva, earlier, call.request, args.text, options)], single=True
    )
    return answer


def queue_run(call: Call, task: Task, vetted: Vetted, **fields: Any) -> Dispatch:
    passed = keep_passed(call.viva, task.id, vetted.options.pass_env, vetted.env)
    return submit(call.viva, task, vetted.assignee, vetted.options, call.request, passed=passed, **fields)


async def dispatched(call: Call, queue_runs: Callable[[], list[Dispatch]], single: bool = False) -> list[Answer]:
    """Commit, and answer once those that can start at once have started."""
    viva, queue = call.viva, call.viva[Queue]
    dispatches: list[Dispatch] = []

    def shaped(answers: list[Answer]) -> object:
        return answers[0] if single else answers

    def commit() -> object:
        dispatches.extend(queue_runs())
        return shaped([_queued(each, "queued") for each in dispatches])

    call.commit(commit)
    queue.admit()
    starting = [each.id for each in dispatches if each.id in queue.starting]
    await viva.store.until(lambda: not any(id in queue.starting for id in starting))
    answers = [_answer(call, each) | _note(call, each) for each in dispatches]
    if single and (error := _failure(call, dispatches[0])):
        raise error
    await viva.store.persist(lambda: call.remember and call.remember(shaped(answers)))
    return answers


def _answer(call: Call, dispatch: Dispatch) -> Answer:
    store, queue = call.viva.store, call.viva[Queue]
    if dispatch.id in queue:
        return _queued(dispatch, queue.why(dispatch))
    execution_id = store.value("SELECT id FROM executions WHERE dispatch_id = ?", dispatch.id)
    problem = None if execution_id else f"it did not start: {store[Task].get(dispatch.task_id).problem}"
    failed: Answer = {"success": False} if problem else {}
    return {"task_id": dispatch.task_id, "execution_id": execution_id, "waiting": problem} | failed


def _queued(dispatch: Dispatch, why: str) -> Answer:
    return {"task_id": dispatch.task_id, "execution_id": None, "waiting": why, "dispatch_id": dispatch.id}


def _note(call: Call, dispatch: Dispatch) -> Answer:
    note = dispatch.options.allow and dispatch.options.max_cost and unpriced_note(call.viva.catalog())
    notes = [note, *(worktree.note for worktree in worktrees_of(call.viva, dispatch.task_id))]
    return {"note": " ".join(dict.fromkeys(each for each in notes if each))} if any(notes) else {}


def _failure(call: Call, dispatch: Dispatch) -> VivaError | None:
    answer = _answer(call, dispatch)
    if answer["execution_id"] or dispatch.id in call.viva[Queue]:
        return None
    hint = call.viva.store.value("SELECT hint FROM notices WHERE id = ?", dispatch.task_id)
    return VivaError("UNAVAILABLE", f"task {dispatch.task_id} is kept, but {answer['waiting']}", hint or "Try again.")


def _new_run(call: Call, args: RunArguments, vetted: Vetted, repositories: list[Path]) -> Dispatch:
    kind = kind_for(vetted.assignee, vetted.options, args.kind)
    return queue_run(call, task_for(call, args.text, kind, repositories, args.project), vetted)


def _over_defaults(fields: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    """A line may spell an option as the flag does, and its choice of place overrides the flags'."""
    own = {name.replace("-", "_"): value for name, value in fields.items()}
    for name, value in own.items():
        if name in _LISTS and isinstance(value, str):
            own[name] = value.split(",") if name == "allow" else [value]
    placed = own.get("repo") or own.get("no_repo")
    return {name: value for name, value in defaults.items() if not (placed and name in ("repo", "no_repo"))} | own


@contextmanager
def _line(number: int) -> Iterator[None]:
    try:
        yield
    except VivaError as error:
        raise VivaError(error.code, f"line {number}: {error.message}", f"Nothing was queued. {error.hint}") from None
