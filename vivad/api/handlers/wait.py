"""Waiting for work to end. Each call is short, so a caller that has vanished holds nothing for long."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from msgspec import Meta

from vivad.api.call import Call
from vivad.api.command import command
from vivad.api.views import execution_view
from vivad.followup.auto_continue import continuation_of
from vivad.model.errors import VivaError
from vivad.model.execution import SUCCEEDED, Execution
from vivad.model.options import Arguments, about
from vivad.model.result import Cancelled
from vivad.model.work import Task
from vivad.policy.dependencies import Dependencies
from vivad.policy.waiting import Waits
from vivad.protocol.events import DispatchCancelled, DispatchDropped, DispatchFailed
from vivad.runs.queue import Queue
from vivad.runs.runs import Awaited, Runs
from vivad.store.store import Store
from vivad.system.background import Background
from vivad.system.component import component

LISTED = 100
_ONE_OF = "IN (SELECT value FROM json_each(?))"
_LAST_END = """SELECT type FROM events WHERE task_id = ? AND +type IN ('execution.finished', 'dispatch.cancelled')
    ORDER BY seq DESC LIMIT 1"""


class Wait(Arguments):
    id: Annotated[str | None, about("An execution, or a task for all that runs or waits for it.")] = None
    all: Annotated[bool, about("For everything; inside a run, for all the work that it handed out.")] = False
    seconds: Annotated[float, Meta(ge=0, le=50), about("Answer `done: false` after this long.")] = 25
    since: Annotated[tuple[int, int] | None, about("With all: `since` from the answer before.")] = None
    dispatch: Annotated[str | None, about("With a task: only the run of this `dispatch_id`.")] = None


@component
class WaitHandlers:
    store: Store
    background: Background
    dependencies: Dependencies
    queue: Queue
    runs: Runs
    waits: Waits

    @command("wait", needs="anyone")
    async def wait(self, call: Call, args: Wait) -> dict[str, Any]:
        """Wait for work to end. While the answer says `done: false`, call again."""
        if args.all == (args.id is not None):
            raise VivaError("USAGE", "give an id, or --all", "`vivactl status` lists what is running.")
        awaited = Awaited(None) if args.id is None else Awaited(call.subject(args.id).id, args.dispatch)
        since = args.since or self.queue.busy_since

        def over() -> bool:
            if call.caller:  # What it waits for may come to a dead end meanwhile.
                self.waits.refuse_endless(call.caller, awaited)
            elif awaited.id is None:
                return self.dependencies.only_dead_ends()
            return not self.waits.outstanding(call.caller, awaited)

        with self._lending(call, awaited):
            if not await self.store.until(over, args.seconds):
                return {"done": False, "since": since}
        if awaited.id is None:
            return {"done": True} | self._tally(call, *since)
        execution = _result(call, awaited.id, awaited.dispatch_id)
        view = execution_view(self.store, execution)
        return {
            "done": True,
            "success": execution.success,
            "execution": view,
            "goes_on_as": continuation_of(self.store, execution),
        }

    @contextmanager
    def _lending(self, call: Call, awaited: Awaited) -> Iterator[None]:
        """While a run waits it takes no slot, and its clocks stand still."""
        run = self.runs.live.get(call.caller.id) if call.caller else None
        if run:
            self.runs.begin_wait(run, awaited)
            self.queue.wake()
        try:
            yield
        finally:
            if run and not self.background.stopping.is_set():
                self.runs.end_wait(run, awaited)

    def _tally(self, call: Call, last_row: int, last_event: int) -> dict[str, Any]:
        """A run hears of all that it asked for. The owner hears of what went wrong since the daemon was last idle."""
        scope = call.within_reach("task_id")
        if call.caller:
            selves = json.dumps(self.runs.selves(call.caller))
            asked = scope | {f"json_extract(request, '$.id') {_ONE_OF}": selves}
            shown = [each for each in self.store[Execution].newest(100_000, asked) if each.settled]
            count, last_event = len(shown), 0
            scope |= {f"json_extract(data, '$.request.id') {_ONE_OF}": selves}
        else:
            shown = self.store[Execution].where(f"rowid > ? AND NOT {SUCCEEDED} LIMIT {LISTED}", last_row)
            count = self.store.value("SELECT count(*) FROM executions WHERE rowid > ?", last_row)
        dropped = [
            {"task_id": event.task_id, "reason": event.decode(DispatchDropped).reason}
            for type in (DispatchFailed.type(), DispatchCancelled.type())
            for event in self.store.journal.read(type, scope, LISTED, last_event)
        ]
        if not call.caller:
            queue = self.queue
            dropped += [
                {"task_id": each.task_id, "reason": f"it is still queued, {queue.obstacle(each)}"}
                for each in queue.first(LISTED)
            ]
        return {
            "count": count,
            "success": all(each.success for each in shown) and not dropped,
            "executions": [execution_view(self.store, each) for each in shown[:LISTED]],
            "did_not_run": dropped,
        }


def _result(call: Call, id: str, dispatch_id: str | None) -> Execution:
    store = call.store
    if ran := store.value("SELECT id FROM executions WHERE dispatch_id = ? AND task_id = ?", dispatch_id, id):
        return call.execution(ran)
    task = store[Task].first("id = ?", id)
    problem = task.problem if task else None
    # A cancelled request does not speak for a task on which a run has ended since.
    outlived = task and isinstance(task.dropped, Cancelled) and store.value(_LAST_END, id) == "execution.finished"
    if dispatch_id or (problem and not outlived):
        message = f"task {id} did not run: {problem or 'the request left the queue'}"
        raise VivaError("UNAVAILABLE", message, f"See `vivactl why {id}`.")
    execution = call.execution(id)
    if not execution.settled:
        raise VivaError("CONFLICT", f"nothing but this run is at work on {id}", "Wait for a subtask, or use --all.")
    return execution
