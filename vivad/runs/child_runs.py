"""The work that a run has handed out, and that ends when the run is ended."""

from vivad.model.execution import Dispatch, Execution
from vivad.model.language import english
from vivad.runs.queue import Queue
from vivad.runs.run import Run
from vivad.runs.runs import Runs
from vivad.system.component import component

# A run that a usage limit or a login cut off may be continued, and would then want its children's results.
_FINAL = ("timeout", "stalled", "over_budget")


@component
class ChildRuns:
    queue: Queue
    runs: Runs

    def of(self, execution_ids: set[str]) -> tuple[list[Run], list[Dispatch]]:
        """What runs and what waits, at any depth below these executions."""
        runs = self.runs
        running = [run for run in runs.live.values() if execution_ids.intersection(runs.askers(run.execution.request))]
        return running, [each for each in self.queue.all() if execution_ids.intersection(runs.askers(each.request))]

    def stop_with_parent(self, execution: Execution) -> None:
        if execution.failure_reason in _FINAL:
            running, queued = self.of(set(self.runs.selves(execution)))
            cause = english(f"{execution.id}, which handed it out, was ended ({execution.failure_reason})")
            self.queue.cancel(queued, cause)
            for run in running:
                self.runs.stop(run, detail=english(f"It was stopped because {cause}."))
