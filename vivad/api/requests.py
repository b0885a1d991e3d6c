"""Turns a vetted request into tasks and queued runs, and tells the caller how they began."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from vivad.agents.tariffs import Tariffs
from vivad.api.call import Call
from vivad.api.queries import execution_of
from vivad.api.unseen_paths import UnseenPaths
from vivad.api.vetting import Vetted
from vivad.model.errors import VivaError
from vivad.model.execution import Dispatch
from vivad.model.language import english
from vivad.model.notice import Notice
from vivad.model.origin import Origin
from vivad.model.work import Kind, Task
from vivad.policy.grants import Grants
from vivad.protocol.run import Started
from vivad.runs.intake import Intake, new_spec
from vivad.runs.queue import Queue
from vivad.runs.tasks import Tasks
from vivad.sandbox.passed import PassedValues
from vivad.store.store import Store
from vivad.system.component import component
from vivad.worktrees.queries import worktrees_of

MOST_WARNED = 200  # runs of one batch whose text is searched for paths


@component
class RunRequests:
    store: Store
    tariffs: Tariffs
    grants: Grants
    intake: Intake
    passed_values: PassedValues
    queue: Queue
    tasks: Tasks
    unseen_paths: UnseenPaths

    def new_task(
        self, call: Call, text: str, kind: Kind, repositories: list[Path], project: str | None, origin: Origin | None
    ) -> Task:
        """The owner's new task, or a member's subtask."""
        parentage = self.grants.subtask_of(call.request, call.task(call.own.task_id)) if call.run else {}
        return self.tasks.open(text, kind, repositories, project, origin=origin, **parentage)

    def queue_run(self, call: Call, task: Task, vetted: Vetted) -> Dispatch:
        passed = self.passed_values.keep(task.id, vetted.options.pass_env, vetted.env)
        spec = new_spec(task, vetted.assignee, vetted.options, call.request, passed)
        return self.intake.submit(task, vetted.assignee, replace(spec, imported=vetted.imported))

    async def start_one(self, call: Call, queue_run: Callable[[], Dispatch]) -> Started:
        (answer,) = await self.start(call, lambda: [queue_run()], single=True)
        return answer

    async def start(self, call: Call, queue_runs: Callable[[], list[Dispatch]], single: bool = False) -> list[Started]:
        """Commit, and answer once those that can start at once have started."""
        dispatches: list[Dispatch] = []

        def shaped(answers: list[Started]) -> object:
            return answers[0] if single else answers

        def commit() -> object:
            dispatches.extend(queue_runs())
            return shaped([Started(each.task_id, None, "queued", each.id) for each in dispatches])

        call.commit(commit)
        self.queue.admit()
        starting = [each.id for each in dispatches if each.id in self.queue.starting]
        await self.store.until(lambda: not any(id in self.queue.starting for id in starting))
        answers = [self._answer(each) for each in dispatches]
        for dispatch, answer in zip(dispatches[:MOST_WARNED] if not call.run else [], answers, strict=False):
            with suppress(VivaError, OSError):  # It is queued, and the caller must hear so.
                warning = await self.unseen_paths.warning(dispatch, call.cwd)
                answer.note = " ".join(filter(None, (answer.note, warning))) or None
        if single and not (only := answers[0]).success:
            notice = self.store[Notice].find_id(only.task_id)
            raise VivaError(
                "UNAVAILABLE",
                f"task {only.task_id} is kept, but {only.waiting}",
                notice.hint if notice else "Try again.",
            )
        await self.store.persist(lambda: call.remember and call.remember(shaped(answers)))
        return answers

    def _answer(self, dispatch: Dispatch) -> Started:
        task_id, options = dispatch.task_id, dispatch.options
        unpriced = self.tariffs.unpriced_note() if options.allow and options.max_cost else None
        notes = [unpriced, *(worktree.note for worktree in worktrees_of(self.store, task_id))]
        answer = Started(task_id, None, None, note=" ".join(dict.fromkeys(filter(None, notes))) or None)
        own = (each for each in worktrees_of(self.store, task_id) if each.variant == options.variant)
        answer.base = next((each.start for each in own), None)
        if dispatch.id in self.queue:
            answer.waiting, answer.dispatch_id = self.queue.why(dispatch), dispatch.id
        elif execution := execution_of(self.store, dispatch.id):
            answer.execution_id = execution.id
        else:
            answer.waiting = english(f"it did not start: {self.store[Task].get(task_id).problem}")
            answer.success = False
        return answer
