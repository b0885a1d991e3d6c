"""Waiting for work to end. Each call is short, so a caller that has vanished holds nothing for long."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from vivad.api import queries
from vivad.api.call import Call
from vivad.api.command import handles
from vivad.api.views import execution_view
from vivad.delivery.integration.timing import IntegrationTiming
from vivad.followup.auto_continue import continuation_of
from vivad.model.errors import VivaError
from vivad.model.execution import Execution
from vivad.model.language import english
from vivad.model.result import Cancelled
from vivad.model.task_result import TaskResult
from vivad.model.work import Task
from vivad.policy.dependencies import Dependencies
from vivad.policy.waiting import Waits
from vivad.protocol.events import DispatchCancelled, DispatchDropped, DispatchFailed
from vivad.protocol.wait import WAIT, DidNotRun, Ended, NotYet, Tally, Wait, Waited
from vivad.runs.queue import Queue
from vivad.runs.rechecks import Rechecks
from vivad.runs.run import Awaited
from vivad.runs.runs import Runs
from vivad.store.store import Store
from vivad.system.background import Background
from vivad.system.component import component
from vivad.worktrees.results import fresh_result_of, look_at, result_of

LISTED = 100
JUDGED = 10_000  # unsuccessful runs, of which a later run may have mended the work


@component
class WaitHandlers:
    store: Store
    background: Background
    dependencies: Dependencies
    queue: Queue
    runs: Runs
    waits: Waits
    integration_timing: IntegrationTiming
    rechecks: Rechecks

    @handles(WAIT)
    async def wait(self, call: Call, args: Wait) -> Waited:
        if args.all == (args.id is not None):
            raise VivaError("USAGE", "give an id, or --all", "`vivactl status` lists what is running.")
        awaited = Awaited(None) if args.id is None else Awaited(call.subject(args.id).id, args.dispatch)
        since = args.since or self.queue.busy_since

        timing, task = self.integration_timing, self.store[Task].find_id(awaited.id)
        task_id = task.id if task else None
        # A wait for one run is not for what becomes of its work.
        integrated = not awaited.dispatch_id if task else awaited.id is None and not call.run
        if integrated and not (self.queue.is_busy(task_id) if task_id else self.runs.live):
            if task_id:
                await look_at(self.store, task_id)
            await timing.refresh(task_id)

        def over() -> bool:
            return runs_over() and not (
                integrated and (timing.is_pending(task_id) or self.rechecks.is_running(task_id))
            )

        def runs_over() -> bool:
            if call.run:  # What it waits for may come to a dead end meanwhile.
                self.waits.refuse_endless(call.run, awaited)
            elif awaited.id is None:
                return self.dependencies.only_dead_ends()
            return not self.waits.outstanding(call.run, awaited)

        with self._lending(call, awaited), timing.hurried(task_id) if integrated else nullcontext():
            if not await self.store.until(over, args.seconds):
                return NotYet(since=since)
        if awaited.id is None:
            return self._tally(call, *since)
        execution, result = await _outcome(call, awaited.id, awaited.dispatch_id)
        return Ended(
            success=result.succeeded and result.state != "held" if result else execution.success,
            execution=execution_view(self.store, execution),
            goes_on_as=continuation_of(self.store, execution),
            result=result,
        )

    @contextmanager
    def _lending(self, call: Call, awaited: Awaited) -> Iterator[None]:
        """While a run waits it takes no slot, and its clocks stand still."""
        run = self.runs.live.get(call.run.id) if call.run else None
        if run:
            self.runs.begin_wait(run, awaited)
            self.queue.wake()
        try:
            yield
        finally:
            if run and not self.background.stopping.is_set():
                self.runs.end_wait(run, awaited)

    def _tally(self, call: Call, last_row: int, last_event: int) -> Tally:
        """A run hears of all that it asked for. The owner hears of what went wrong since the daemon was last idle."""
        store, askers = self.store, self.runs.selves(call.run) if call.run else None
        if call.run and askers:
            shown = queries.asked_by(store, call.run, askers)
            count, last_event = len(shown), 0
        else:
            shown, count = queries.unsuccessful_since(store, last_row, JUDGED)
            shown = [run for run in shown if not _made_good(store, run)]
        dropped = [
            DidNotRun(event.task_id, event.decode(DispatchDropped).reason)
            for type in (DispatchFailed.type(), DispatchCancelled.type())
            for event in queries.events(store, call.run, type, None, LISTED, last_event, askers)
        ]
        for each in [] if call.run else self.queue.first(LISTED):
            dropped.append(DidNotRun(each.task_id, english(f"it is still queued, {self.queue.obstacle(each)}")))
        handed_out = list(dict.fromkeys(run.task_id for run in shown if run.writes))
        written = handed_out if call.run else queries.tasks_written_since(store, last_row, JUDGED)
        sent_back = {run.continues for run in shown if run.spec.round}
        results = {id: result_of(store, id) for id in written}
        held = [id for id, result in results.items() if result.state == "held"]
        # Such as work left in the middle of a merge, or failed by `check`, where no run is to blame.
        told = {run.task_id for run in shown} | {each.task_id for each in dropped}
        unfinished = [id for id, it in results.items() if it.state in ("needs_you", "failed") and id not in told]
        return Tally(
            count=count,
            success=all(each.success or each.id in sent_back for each in shown) and not (dropped or held or unfinished),
            executions=[execution_view(store, each) for each in shown[:LISTED]],
            did_not_run=dropped,
            held=held[:LISTED],
            unfinished=unfinished[:LISTED],
        )


def _made_good(store: Store, run: Execution) -> bool:
    """Its task has succeeded with no help from the owner: it only read the work, or Viva went on with it."""
    result = result_of(store, run.task_id, run.options.variant)
    deciding = store[Execution].get(result.execution_id) if result.execution_id and result.succeeded else None
    return bool(deciding and (deciding.spec.automatic or (deciding.writes and not run.writes)))


async def _outcome(call: Call, id: str, dispatch_id: str | None) -> tuple[Execution, TaskResult | None]:
    """Of a task: its result, and its latest run, unless that one would belie the result."""
    store, task = call.store, call.store[Task].find_id(id)
    if task is None:
        return call.execution(id), None
    if (ran := queries.execution_of(store, dispatch_id)) and ran.task_id == id:
        return ran, None
    # A cancelled request does not speak for a task on which a run has ended since.
    outlived = isinstance(task.dropped, Cancelled) and queries.ran_since_cancelled(store, id)
    if dispatch_id or (task.problem and not outlived):
        message = f"task {id} did not run: {task.problem or 'the request left the queue'}"
        raise VivaError("UNAVAILABLE", message, f"See `vivactl why {id}`.")
    latest, result = call.execution(id), await fresh_result_of(store, id)
    if not latest.settled:
        raise VivaError("CONFLICT", f"nothing but this run is at work on {id}", "Wait for a subtask, or use --all.")
    if result.state == "working":  # the waiter's own task
        return latest, None
    differs = latest.success != result.succeeded or latest.options.variant != result.variant
    belied = result.execution_id and (differs or (latest.spec.order and latest.review))
    return call.execution(result.execution_id or id) if belied else latest, result
