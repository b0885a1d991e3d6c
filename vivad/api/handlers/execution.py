"""Reading and stopping executions, and what a run records about itself."""

from typing import Annotated, Any

from msgspec import Meta

from vivad.api.call import Call
from vivad.api.command import Id, command
from vivad.api.views import execution_view
from vivad.model.errors import VivaError
from vivad.model.execution import Dispatch, Execution, Status
from vivad.model.grant import forbidden
from vivad.model.notice import NextStep
from vivad.model.options import Arguments, Limit, about
from vivad.model.redaction import redact
from vivad.model.team import Member
from vivad.model.work import Task
from vivad.policy.grants import Grants
from vivad.protocol.events import ExecutionAsked, TaskUnfinished
from vivad.runs.child_runs import ChildRuns
from vivad.runs.queue import Queue
from vivad.runs.runs import Run, Runs
from vivad.store.store import Store
from vivad.system.component import component
from vivad.worktrees.listing import newest_in, place_filters

NOTES_KEPT = 50
QUESTIONS_LENGTH = 20_000


class ExecutionFilter(Arguments):
    task: str | None = None
    member: str | None = None
    status: Status | None = None
    repo: str | None = None
    project: str | None = None
    workspace: str | None = None
    limit: Limit = 50


class Stop(Arguments):
    id: Annotated[str | None, about("An execution, or a task for all that runs or waits for it.")] = None
    all: bool = False
    keep_children: Annotated[bool, about("Let the work that it handed out go on.")] = False
    grant: str | None = None


class Remark(Arguments):
    text: Annotated[str, Meta(pattern=r"\S", max_length=4000)]


@component
class ExecutionHandlers:
    store: Store
    child_runs: ChildRuns
    grants: Grants
    queue: Queue
    runs: Runs

    @command("show", needs="anyone")
    def show(self, call: Call, args: Id) -> dict[str, Any]:
        """An execution, or a task's latest."""
        return execution_view(self.store, call.execution(args.id))

    @command("executions", needs="anyone")
    def executions(self, call: Call, args: ExecutionFilter) -> list[dict[str, Any]]:
        """Executions, newest first."""
        unindexed = "+" if args.task or call.caller else ""  # A task's index is the narrowest.
        filters: dict[str, object] = {
            "task_id = ?": args.task and call.task(args.task).id,
            f"{unindexed}member_id = ?": args.member and self.store[Member].find(args.member).id,
            f"{unindexed}status = ?": args.status,
        }
        filters |= place_filters(self.store, args.project, args.workspace, owner=not unindexed) | call.within_reach(
            "task_id"
        )
        found = newest_in(self.store, Execution, call.path(args.repo) if args.repo else None, args.limit, filters)
        return [execution_view(self.store, each) for each in found]

    @command("stop", needs="stop", changes=True, owners_options=frozenset({"all"}))
    async def stop(self, call: Call, args: Stop) -> object:
        """Stop an execution, or all of a task's, with the work that they handed out. Answers once they are gone."""
        runs = self.runs
        if args.all == (args.id is not None):
            raise VivaError("USAGE", "give an id, or --all", "`vivactl status` lists what is running.")
        # A dispatch whose launcher has just started is neither queued nor yet an execution.
        await self.store.until(lambda: not any(each.phase == "launching" for each in self.queue.starting.values()))
        subject = call.subject(args.id) if args.id is not None else None
        stopping, cancelling = self._under(call, subject, args.keep_children)

        def result() -> object:
            if subject is None:
                return [execution_view(self.store, run.execution) for run in stopping]
            found = runs.latest(subject.id) if isinstance(subject, Task) else subject
            shown = execution_view(self.store, found) if found else {"task_id": subject.id, "execution_id": None}
            return shown | {"stopped": [run.execution.id for run in stopping], "cancelled": [d.id for d in cancelling]}

        def commit() -> object:
            self.queue.cancel(cancelling, f"stopped by {call.actor.id}")
            for run in stopping:
                runs.stop(run, detail=f"It was stopped by {call.caller.id if call.caller else 'the owner'}.")
            return result()

        call.commit(commit)
        await self.store.until(lambda: all(run.execution.settled for run in stopping))
        return result()

    def _under(self, call: Call, subject: Task | Execution | None, alone: bool) -> tuple[list[Run], list[Dispatch]]:
        """What a stop reaches."""
        runs = self.runs
        if subject is None:
            return list(runs.live.values()), self.queue.all()
        task_id = subject.id if isinstance(subject, Task) else subject.task_id
        spared = {call.own.id, *runs.askers(call.own.request)} if call.caller else set()
        if call.grant:
            self.grants.require_cover(call.grant, self.store[Task].get(task_id))
        if subject.id in spared:
            raise forbidden("an execution cannot stop itself or those that asked for it", "End your own run instead.")
        of_task = {id for (id,) in self.store.execute("SELECT id FROM executions WHERE task_id = ?", task_id)}
        heads = (of_task if isinstance(subject, Task) else set(runs.selves(subject))) - spared

        running, queued = ([], []) if alone else self.child_runs.of(heads)
        running += [run for run in runs.of_task(task_id) if run.execution.id in heads and run not in running]
        return running, queued + [each for each in self.queue.of_task(subject.id) if each not in queued]

    @command("ask", needs="execution", changes=True)
    def ask(self, call: Call, args: Remark) -> dict[str, Any]:
        """Record a question for the owner, who answers later by continuing this run. It does not wait for that."""
        execution = call.own
        text = redact(args.text, self.store.secrets)
        question = "\n".join(filter(None, (execution.question, text)))
        if len(question) > QUESTIONS_LENGTH:
            raise VivaError(
                "TOO_LARGE", "this run has asked all that it may", "End the run, so that the owner can answer."
            )
        self.runs.update(
            execution, question=question, attention=list(dict.fromkeys([*execution.attention, "question"]))
        )
        self.store.journal.append(ExecutionAsked(text), execution)
        self.store.notices.post(execution.id, "question", question, NextStep("answer", execution.id), execution)
        return {"id": execution.id, "question": question}

    @command("unfinished", needs="execution", changes=True)
    def unfinished(self, call: Call, args: Remark) -> dict[str, Any]:
        """Record something that this run leaves undone. Later runs of the task, and the owner, are told."""
        task, text = call.task(call.own.task_id), redact(args.text, self.store.secrets)
        if len(task.unfinished) >= NOTES_KEPT:
            raise VivaError("TOO_LARGE", f"the task has {NOTES_KEPT} such notes", "Put the rest in your last message.")
        self.store[Task].update(task, unfinished=list(dict.fromkeys([*task.unfinished, text])))
        self.store.journal.append(TaskUnfinished(text), call.own)
        return {"id": task.id, "unfinished": task.unfinished}
