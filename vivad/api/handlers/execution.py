"""Reading and stopping executions, and what a run records about itself."""

import msgspec

from vivad.api import queries
from vivad.api.call import Call
from vivad.api.command import handles
from vivad.api.vetting import place_of
from vivad.api.views import execution_view
from vivad.delivery.integration.timing import IntegrationTiming
from vivad.model.allowed import RECORD, SandboxView
from vivad.model.errors import VivaError
from vivad.model.execution import Dispatch, Execution
from vivad.model.grant import forbidden
from vivad.model.language import english
from vivad.model.redaction import redact
from vivad.model.team import Member
from vivad.model.work import Task
from vivad.policy.grants import Grants
from vivad.protocol.command import OneRun, reply_from
from vivad.protocol.events import TaskUnfinished
from vivad.protocol.execution import (
    ALLOWED,
    ASK,
    LIST,
    SHOW,
    STOP,
    UNFINISHED,
    Asked,
    ExecutionFilter,
    ExecutionView,
    Remark,
    Stop,
    Stopped,
    StoppedRun,
    StoppedTask,
    Unfinished,
)
from vivad.runs.child_runs import ChildRuns
from vivad.runs.queries import execution_ids
from vivad.runs.queue import Queue
from vivad.runs.rechecks import Rechecks
from vivad.runs.run import Run
from vivad.runs.runs import Runs
from vivad.store.store import Store
from vivad.system.component import component

NOTES_KEPT = 50
QUESTIONS_LENGTH = 20_000


@component
class ExecutionHandlers:
    store: Store
    child_runs: ChildRuns
    grants: Grants
    queue: Queue
    runs: Runs
    integration_timing: IntegrationTiming
    rechecks: Rechecks

    @handles(SHOW)
    def show(self, call: Call, args: OneRun) -> ExecutionView:
        return execution_view(self.store, call.execution(args.id))

    @handles(ALLOWED)
    def allowed(self, call: Call, args: OneRun) -> SandboxView:
        execution = call.execution(args.id)
        try:
            return msgspec.json.decode((execution.folder / RECORD).read_bytes(), type=SandboxView)
        except (FileNotFoundError, msgspec.DecodeError):
            hint = "That record is kept as long as a run's log. `vivactl show --json` still has the run's options."
            raise VivaError("NOT_FOUND", f"what {execution.id} was allowed is not on record", hint) from None

    @handles(LIST)
    def executions(self, call: Call, args: ExecutionFilter) -> list[ExecutionView]:
        task_id, member_id = (
            args.task and call.task(args.task).id,
            args.member and self.store[Member].find(args.member).id,
        )
        place = place_of(call, args, of_task=bool(args.task))
        found = queries.executions(self.store, call.run, place, task_id, member_id, args.status, args.limit)
        return [execution_view(self.store, each) for each in found]

    @handles(STOP)
    async def stop(self, call: Call, args: Stop) -> Stopped:
        runs = self.runs
        if args.all == (args.id is not None):
            raise VivaError("USAGE", "give an id, or --all", "`vivactl status` lists what is running.")
        # A dispatch whose launcher has just started is neither queued nor yet an execution.
        await self.store.until(lambda: not any(each.phase == "launching" for each in self.queue.starting.values()))
        subject = call.subject(args.id) if args.id is not None else None
        stopping, cancelling = self._under(call, subject, args.keep_children)

        def result() -> Stopped:
            if subject is None:
                return [execution_view(self.store, run.execution) for run in stopping]
            found = runs.latest(subject.id) if isinstance(subject, Task) else subject
            ids = {"stopped": [run.execution.id for run in stopping], "cancelled": [each.id for each in cancelling]}
            return (
                reply_from(StoppedRun, execution_view(self.store, found), **ids)
                if found
                else StoppedTask(subject.id, None, **ids)
            )

        def commit() -> Stopped:
            self.queue.cancel(cancelling, english(f"stopped by {call.actor.id}"))
            for run in stopping:
                runs.stop(run, detail=english(f"It was stopped by {call.run.id if call.run else 'the owner'}."))
            return result()

        call.commit(commit)
        if subject is None:
            self.integration_timing.stop_all()
        if not (call.run or isinstance(subject, Execution)):
            await self.rechecks.stop(subject.id if subject else None)
        await self.store.until(lambda: all(run.execution.settled or run.execution.silent_since for run in stopping))
        if subject is None:  # The end of those runs has called for it again.
            self.integration_timing.stop_all()
        return result()

    def _under(self, call: Call, subject: Task | Execution | None, alone: bool) -> tuple[list[Run], list[Dispatch]]:
        """What a stop reaches."""
        runs = self.runs
        if subject is None:
            return list(runs.live.values()), self.queue.all()
        task_id = subject.id if isinstance(subject, Task) else subject.task_id
        spared = {call.own.id, *runs.askers(call.own.request)} if call.run else set()
        if call.grant:
            self.grants.require_cover(call.grant, self.store[Task].get(task_id))
        if subject.id in spared:
            raise forbidden("an execution cannot stop itself or those that asked for it", "End your own run instead.")
        of_task = execution_ids(self.store, task_id)
        heads = (of_task if isinstance(subject, Task) else set(runs.selves(subject))) - spared

        running, queued = ([], []) if alone else self.child_runs.of(heads)
        running += [run for run in runs.of_task(task_id) if run.execution.id in heads and run not in running]
        own = [each for each in self.queue.of_task(task_id) if subject.id in (task_id, each.continues)]
        return running, queued + [each for each in own if each not in queued]

    @handles(ASK)
    def ask(self, call: Call, args: Remark) -> Asked:
        execution = call.own
        text = redact(args.text, self.store.secrets)
        question = "\n".join(filter(None, (execution.question, text)))
        if len(question) > QUESTIONS_LENGTH:
            raise VivaError(
                "TOO_LARGE", "this run has asked all that it may", "End the run, so that the owner can answer."
            )
        self.runs.ask(execution, text)
        return Asked(execution.id, question)

    @handles(UNFINISHED)
    def unfinished(self, call: Call, args: Remark) -> Unfinished:
        task, text = call.task(call.own.task_id), redact(args.text, self.store.secrets)
        if len(task.unfinished) >= NOTES_KEPT:
            raise VivaError("TOO_LARGE", f"the task has {NOTES_KEPT} such notes", "Put the rest in your last message.")
        self.store[Task].update(task, unfinished=list(dict.fromkeys([*task.unfinished, text])))
        self.store.journal.append(TaskUnfinished(text), call.own)
        return Unfinished(task.id, task.unfinished)
