"""What a wait is for, and whether it can ever end."""

from vivad.model.errors import VivaError
from vivad.model.execution import Dispatch, Execution
from vivad.policy.dependencies import Dependencies
from vivad.runs.child_runs import ChildRuns
from vivad.runs.queue import Queue
from vivad.runs.run import Awaited
from vivad.runs.runs import Runs
from vivad.system.component import component

Work = Execution | Dispatch


@component
class Waits:
    child_runs: ChildRuns
    dependencies: Dependencies
    queue: Queue
    runs: Runs

    def outstanding(self, waiter: Execution | None, awaited: Awaited) -> list[Work]:
        """What is not over yet. To a run, a task's work is all but itself and those that asked for it."""
        runs = self.runs
        if awaited.id in runs.live:
            return [runs.live[awaited.id].execution]
        if awaited.id is None:
            running, queued = self.child_runs.of(set(runs.selves(waiter) if waiter else ()))
        else:
            running, queued = runs.of_task(awaited.id), self.queue.of_task(awaited.id)
            reading = (run for run in runs.live.values() if run.execution.task_id != awaited.id)
            running += [run for run in reading if run.execution.subject == awaited.id]
        if only := awaited.dispatch_id:
            running = [run for run in running if run.execution.dispatch_id == only]
            queued = [each for each in queued if each.id == only]
        above = {waiter.id, *runs.askers(waiter.request)} if waiter else set()
        return [*(run.execution for run in running if run.execution.id not in above), *queued]

    def refuse_endless(self, waiter: Execution, awaited: Awaited) -> None:
        seen: set[str] = set()
        frontier = self.outstanding(waiter, awaited)
        while frontier:
            item = frontier.pop()
            if item.id == waiter.id:
                raise VivaError(
                    "CONFLICT",
                    "this wait could never end: what it waits for is itself waiting for this run",
                    "A worktree has one writer at a time. Hand writing to a subtask with `vivactl run`, or end yours.",
                )
            if isinstance(item, Dispatch) and (obstacle := self.dependencies.dead_end(item)):
                hint = f"Dispatch or continue that task, or give this one up with `vivactl stop {item.task_id}`."
                raise VivaError("CONFLICT", f"this wait could never end: task {item.task_id} is {obstacle}", hint)
            if item.id not in seen:
                seen.add(item.id)
                frontier += self._blockers(item)

    def _blockers(self, item: Work) -> list[Work]:
        live = self.runs.live
        if isinstance(item, Execution):
            return [work for awaited in live[item.id].awaiting for work in self.outstanding(item, awaited)]
        writers = [run.execution for run in live.values() if item.writes and run.execution.writes == item.writes]
        return [
            *writers,
            *(work for task_id in item.options.after for work in self.outstanding(None, Awaited(task_id))),
        ]
