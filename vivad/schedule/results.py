"""What comes of a firing's task: failures add up, empty-handed runs are tidied away, and unmerged work is known."""

import os
import shutil
from functools import partial

from vivad.delivery.cleaning import Cleaner
from vivad.followup.auto_continue import CUT_OFF, continuation_of
from vivad.model.execution import Dispatch, Execution
from vivad.model.language import english
from vivad.model.result import Cancelled, Failed, Lost
from vivad.model.work import Task
from vivad.runs.queue import Queue
from vivad.runs.runs import Runs
from vivad.runs.tasks import Tasks
from vivad.schedule import queries
from vivad.schedule.firing import count_failure
from vivad.schedule.records import Firing, Schedule
from vivad.store.store import Store
from vivad.system.background import Background
from vivad.system.component import component
from vivad.worktrees.results import facts_of, look_at, result_of

LOOKED_AT = 100
SUMMARY_LENGTH = 500


@component
class Results:
    store: Store
    background: Background
    cleaner: Cleaner
    queue: Queue
    tasks: Tasks

    def open_results(self, schedule: Schedule) -> list[Task]:
        """The schedule's open tasks that changed something, newest first."""
        return queries.open_with_changes(self.store, schedule.id, LOOKED_AT) if schedule.terms.repo else []

    async def unmerged(self, schedule: Schedule) -> list[Task]:
        """Those that git shows to be merged are closed on the way, so that they are asked about only once."""
        found = []
        for task in self.open_results(schedule):
            await look_at(self.store, task.id)
            states = {facts.work for facts in facts_of(self.store, task).values()}
            if "unmerged" in states:
                found.append(task)
            elif "merged" in states:
                await self.store.persist(partial(self._close, task.id, english("its result was merged")))
        return found

    def record_run(self, execution: Execution) -> None:
        if execution.request.kind != "schedule":
            return
        firing = queries.firing_of(self.store, execution.task_id)
        assert firing
        task = self.store[Task].get(execution.task_id)
        state = result_of(self.store, task.id).state
        if execution.spec.reviews and execution.spec.order:  # It is the writer's result that counts.
            self.store[Firing].update(firing, stage=None)
            return
        empty = state == "nothing" and not _left_files(execution)
        result = english("changed nothing") if empty and execution.changed is False else execution.verdict
        result = (
            english("cancelled")
            if isinstance(execution.result, Cancelled) and execution.status != "stopped"
            else result
        )
        self.store[Firing].update(firing, result=result, stage=None)
        if empty and not self._goes_on(task.id):
            self._retire(firing, task, execution)
        if schedule := self.store[Schedule].find_id(firing.schedule_id):
            if execution.success:
                self.store[Schedule].update(schedule, failures=0)
            elif _is_failure(execution) and not continuation_of(self.store, execution):
                count_failure(self.store, schedule, english(f"{execution.id} {execution.verdict}"))

    def record_drop(self, dispatch: Dispatch, result: Cancelled | Failed) -> None:
        if dispatch.request.kind != "schedule":
            return
        reason = self.store[Task].get(dispatch.task_id).problem or ""
        if firing := queries.firing_of(self.store, dispatch.task_id):
            self.store[Firing].update(firing, result=english(f"did not start: {reason}"), stage=None)
        if isinstance(result, Failed) and (schedule := self.store[Schedule].find_id(dispatch.request.id)):
            count_failure(self.store, schedule, reason)

    def withdraw_notice(self, task: Task) -> None:
        schedule = self.store[Schedule].find_id(task.schedule_id)
        if schedule and len(self.open_results(schedule)) < schedule.terms.unmerged_limit:
            queries.withdraw_call_to_merge(self.store, schedule.id)

    def _goes_on(self, task_id: str) -> bool:
        return queries.has_open_subtask(self.store, task_id) or self.queue.is_busy(task_id)

    def _close(self, task_id: str, reason: str) -> None:
        if not self._goes_on(task_id):
            self.tasks.close(self.store[Task].get(task_id), reason)

    def _retire(self, firing: Firing, task: Task, execution: Execution) -> None:
        if task.has_worktree:
            self.store[Firing].update(firing, stage="tidying")
            self.store.after_commit(lambda: self.background.spawn(self._tidy(firing)))
            return
        self.tasks.close(task, english("it changed nothing"))
        if execution.work_location.kind == "scratch":
            self.store.after_commit(partial(shutil.rmtree, execution.work_location.path, True))

    def take_up(self) -> None:
        for firing in queries.tidying(self.store):
            self.background.spawn(self._tidy(firing))

    async def _tidy(self, firing: Firing) -> None:
        await self.cleaner.retire_if_unchanged(firing.task_id or "")
        await self.store.persist(partial(self.store[Firing].update, firing, stage=None))


def backlog(unmerged: list[Task]) -> str:
    return english(f"its limit of unmerged results is reached ({', '.join(task.id for task in unmerged)})")


def results_section(runs: Runs, tasks: list[Task]) -> str:
    lines = ["## Earlier results of this schedule\n\nThese wait for the owner to merge them. Do not do them again.\n"]
    for task in tasks:
        run = runs.latest(task.id)
        assert run
        commits = "; ".join(commit.subject for output in run.evidence for commit in output.commits[:5])
        summary = " ".join((run.summary or "").split())[:SUMMARY_LENGTH]
        lines.append(
            f"- Task {task.id}, branch {run.work_location.branch}, {run.verdict}. Commits: {commits or 'none'}"
        )
        lines += [f"  > {summary}"] if summary else []
    return "\n".join(lines)


def _left_files(execution: Execution) -> bool:
    location = execution.work_location
    return location.kind == "scratch" and os.path.isdir(location.path) and bool(os.listdir(location.path))


def _is_failure(execution: Execution) -> bool:
    """A usage limit or an outage is not the schedule's fault."""
    return isinstance(execution.result, Failed | Lost) and execution.failure_reason not in CUT_OFF
