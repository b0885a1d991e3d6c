"""The commands that ask for a run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta
from msgspec.structs import replace

from vivad.agents.catalog.files import Catalogs
from vivad.agents.prices import unpriced_note
from vivad.api.call import Call
from vivad.api.command import Id, command
from vivad.api.gate import convert, refuse_owners_options
from vivad.api.handlers.task import TaskHandlers
from vivad.api.vetting import Vetted, Vetting, find_repositories
from vivad.followup.continuation import Continuations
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
from vivad.runs.intake import Intake, kind_for, new_spec
from vivad.runs.queue import Queue
from vivad.sandbox.passed import PassedValues
from vivad.sandbox.spec import Sandboxes
from vivad.store.store import Store
from vivad.system.component import component
from vivad.worktrees.queries import worktrees_of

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


@component
class RunHandlers:
    store: Store
    catalogs: Catalogs
    continuations: Continuations
    intake: Intake
    passed_values: PassedValues
    queue: Queue
    sandboxes: Sandboxes
    task_handlers: TaskHandlers
    vetting: Vetting

    @command("run", needs="dispatch", also="create_task", changes=True, owners_options=OWNERS_OPTIONS)
    async def run(self, call: Call, args: RunArguments) -> Answer:
        """Create a task and dispatch it to a member. From inside a run it is a subtask, and needs create_task too."""
        vetted = await self.vetting.vet(call, args)
        repositories = await find_repositories(call, args.repo, args.no_repo)
        (answer,) = await self.dispatched(call, lambda: [self._new_run(call, args, vetted, repositories)], single=True)
        return answer

    @command("run.batch", needs="dispatch", also="create_task", changes=True, tool=False)
    async def run_batch(self, call: Call, args: Batch) -> list[Answer]:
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
                ready.append((line, each, await self.vetting.vet(call, each), found[place]))

        def queue_all() -> list[Dispatch]:
            dispatches = []
            for line, each, vetted, repositories in ready:
                with _line(line):
                    dispatches.append(self._new_run(call, each, vetted, repositories))
            return dispatches

        return await self.dispatched(call, queue_all)

    @command("dispatch", needs="dispatch", changes=True, owners_options=OWNERS_OPTIONS)
    async def dispatch(self, call: Call, args: TaskDispatch) -> Answer:
        """Have a member work on an existing task."""
        vetted = await self.vetting.vet(call, args)
        (answer,) = await self.dispatched(
            call, lambda: [self.queue_run(call, call.task(args.task), vetted)], single=True
        )
        return answer

    @command("continue", needs="dispatch", changes=True, owners_options=frozenset({"interactive"}))
    async def continue_(self, call: Call, args: Continuation) -> Answer:
        """Go on with an execution's work in a new one: same member and place, and the same session where possible."""
        earlier = call.execution(args.id)
        await self.sandboxes.require(earlier.options)
        options = replace(earlier.options, interactive=args.interactive)
        (answer,) = await self.dispatched(
            call, lambda: [self.continuations.queue_next(earlier, call.request, args.text, options)], single=True
        )
        return answer

    def queue_run(self, call: Call, task: Task, vetted: Vetted) -> Dispatch:
        passed = self.passed_values.keep(task.id, vetted.options.pass_env, vetted.env)
        return self.intake.submit(
            task, vetted.assignee, new_spec(task, vetted.assignee, vetted.options, call.request, passed)
        )

    async def dispatched(
        self, call: Call, queue_runs: Callable[[], list[Dispatch]], single: bool = False
    ) -> list[Answer]:
        """Commit, and answer once those that can start at once have started."""
        queue = self.queue
        dispatches: list[Dispatch] = []

        def shaped(answers: list[Answer]) -> object:
            return answers[0] if single else answers

        def commit() -> object:
            dispatches.extend(queue_runs())
            return shaped([_queued(each, "queued") for each in dispatches])

        call.commit(commit)
        queue.admit()
        starting = [each.id for each in dispatches if each.id in queue.starting]
        await self.store.until(lambda: not any(id in queue.starting for id in starting))
        answers = [self._answer(call, each) | self._note(call, each) for each in dispatches]
        if single and (error := self._failure(call, dispatches[0])):
            raise error
        await self.store.persist(lambda: call.remember and call.remember(shaped(answers)))
        return answers

    def _answer(self, call: Call, dispatch: Dispatch) -> Answer:
        store, queue = self.store, self.queue
        if dispatch.id in queue:
            return _queued(dispatch, queue.why(dispatch))
        execution_id = store.value("SELECT id FROM executions WHERE dispatch_id = ?", dispatch.id)
        problem = None if execution_id else f"it did not start: {store[Task].get(dispatch.task_id).problem}"
        failed: Answer = {"success": False} if problem else {}
        return {"task_id": dispatch.task_id, "execution_id": execution_id, "waiting": problem} | failed

    def _note(self, call: Call, dispatch: Dispatch) -> Answer:
        note = dispatch.options.allow and dispatch.options.max_cost and unpriced_note(self.catalogs.current())
        notes = [note, *(worktree.note for worktree in worktrees_of(self.store, dispatch.task_id))]
        return {"note": " ".join(dict.fromkeys(each for each in notes if each))} if any(notes) else {}

    def _failure(self, call: Call, dispatch: Dispatch) -> VivaError | None:
        answer = self._answer(call, dispatch)
        if answer["execution_id"] or dispatch.id in self.queue:
            return None
        hint = self.store.value("SELECT hint FROM notices WHERE id = ?", dispatch.task_id)
        return VivaError(
            "UNAVAILABLE", f"task {dispatch.task_id} is kept, but {answer['waiting']}", hint or "Try again."
        )

    def _new_run(self, call: Call, args: RunArguments, vetted: Vetted, repositories: list[Path]) -> Dispatch:
        kind = kind_for(vetted.assignee, vetted.options, args.kind)
        return self.queue_run(
            call, self.task_handlers.task_for(call, args.text, kind, repositories, args.project), vetted
        )


def _queued(dispatch: Dispatch, why: str) -> Answer:
    return {"task_id": dispatch.task_id, "execution_id": None, "waiting": why, "dispatch_id": dispatch.id}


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
