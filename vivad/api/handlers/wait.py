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
from vivad.policy.dependencies import Dependencies
from vivad.policy.waiting import outstanding, refuse_endless
from vivad.runs.queue import Queue
from vivad.runs.runs import Awaited, Runs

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


@command("wait", needs="anyone")
async def wait(call: Call, args: Wait) -> dict[str, Any]:
    """Wait for work to end. While the answer says `done: false`, call again."""
    viva = call.viva
    if args.all == (args.id is not None):
        raise VivaError("USAGE", "give an id, or --all", "`vivactl status` lists what is running.")
    awaited = Awaited(None) if args.id is None else Awaited(call.subject(args.id).id, args.dispatch)
    since = args.since or viva[Queue].busy_since

    def over() -> bool:
        if call.caller:  # What it waits for may come to a dead end meanwhile.
            refuse_endless(viva, call.caller, awaited)
        elif awaited.id is None:
            return viva[Dependencies].only_dead_ends()
        return not outstanding(viva, call.caller, awaited)

    with _lending(call, awaited):
        if not await viva.store.until(over, args.seconds):
            return {"done": False, "since": since}
    if awaited.id is None:
        return {"done": True} | _tally(call, *since)
    execution = _result(call, awaited.id, awaited.dispatch_id)
    view = execution_view(viva, execution)
    return {
        "done": True,
        "success": execution.success,
        "execution": view,
        "goes_on_as": continuation_of(viva, execution),
    }


@contextmanager
def _lending(call: Call, awaited: Awaited) -> Iterator[None]:
    """While a run waits it takes no slot, and its clocks stand still."""
    viva = call.viva
    run = viva[Runs].live.get(call.caller.id) if call.caller else None
    if run:
        viva[Runs].begin_wait(run, awaited)
        viva[Queue].wake()
    try:
        yield
    finally:
        if run and not viva.stopping.is_set():
            viva[Runs].end_wait(run, awaited)


def _result(call: Call, id: str, dispatch_id: str | None) -> Execution:
    store = call.viva.store
    if ran := store.value("SELECT id FROM executions WHERE dispatch_id = ? AND task_id = ?", dispatch_id, id):
        return call.execution(ran)
    problem = store.value("SELECT problem FROM tasks WHERE id = ?", id)
    # A cancelled request does not speak for a task on which a run has ended since.
    outlived = problem and problem.startswith("cancelled") and store.value(_LAST_END, id) == "execution.finished"
    if dispatch_id or (problem and not outlived):
        message = f"task {id} did not run: {problem or 'the request left the queue'}"
        raise VivaError("UNAVAILABLE", message, f"See `vivactl why {id}`.")
    execution = call.execution(id)
    if not execution.settled:
        raise VivaError("CONFLICT", f"nothing but this run is at work on {id}", "Wait for a subtask, or use --all.")
    return execution


def _tally(call: Call, last_row: int, last_event: int) -> dict[str, Any]:
    """A run hears of all that it asked for. The owner hears of what went wrong since the daemon was last idle."""
    viva, scope = call.viva, call.within_reach("task_id")
    if call.caller:
        selves = json.dumps(viva[Runs].selves(call.caller))
        asked = scope | {f"json_extract(request, '$.id') {_ONE_OF}": selves}
        shown = [each for each in viva.store[Execution].newest(100_000, asked) if each.settled]
        count, last_event = len(shown), 0
        scope |= {f"json_extract(data, '$.request.id') {_ONE_OF}": selves}
    else:
        shown = viva.store[Execution].where(f"rowid > ? AND NOT {SUCCEEDED} LIMIT {LISTED}", last_row)
        count = viva.store.value("SELECT count(*) FROM executions WHERE rowid > ?", last_row)
    dropped = [
        {"task_id": event.task_id, "reason": event.data["reason"]}
        for type in ("dispatch.failed", "dispatch.cancelled")
        for event in viva.journal.read(type, scope, LISTED, last_event)
    ]
    if not call.caller:
        queue = viva[Queue]
        dropped += [
            {"task_id": each.task_id, "reason": f"it is still queued, {queue.obstacle(each)}"}
            for each in queue.first(LISTED)
        ]
    return {
        "count": count,
        "success": all(each.success for each in shown) and not dropped,
        "executions": [execution_view(viva, each) for each in shown[:LISTED]],
        "did_not_run": dropped,
    }
