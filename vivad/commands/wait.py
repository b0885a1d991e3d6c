"""Waiting for work to end. Each call is short, so a caller that has vanished holds nothing for long."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from msgspec import Meta

from vivad.control.call import Call
from vivad.control.command import command
from vivad.control.views import execution_view
from vivad.dispatch.offspring import Offspring
from vivad.dispatch.queue import Queue
from vivad.dispatch.runs import Runs
from vivad.model.errors import VivaError
from vivad.model.execution import Dispatch, Execution
from vivad.model.options import Arguments, about
from vivad.places.dependencies import Dependencies
from vivad.viva import Viva

ALL = "*"
LISTED = 100
Work = Execution | Dispatch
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
    target = ALL if args.id is None else call.subject(args.id).id
    target += f"/{args.dispatch}" if args.dispatch and args.id else ""
    since = args.since or (_oldest_unsettled(viva), viva.journal.last)

    def over() -> bool:
        if call.caller is None and target == ALL:
            return not viva[Runs].live and not len(viva[Queue])
        if call.caller:  # What it waits for may come to a dead end meanwhile.
            _refuse_deadlock(viva, call.caller, target)
        return not _outstanding(viva, call.caller, target)

    with _lending(viva, call.caller, target):
        done = await viva.store.until(over, args.seconds)
    if not done:
        return {"done": False, "since": since}
    if target == ALL:
        return {"done": True} | _tally(call, since)
    execution = _result(call, target)
    return {"done": True, "success": execution.success, "execution": execution_view(viva, execution)}


def _outstanding(viva: Viva, waiter: Execution | None, target: str) -> list[Work]:
    """What is not over yet. To a run, a task's work is all but itself and those that asked for it."""
    runs, queue = viva[Runs], viva[Queue]
    if target in runs.live:
        return [runs.live[target].execution]
    if target == ALL:
        running, queued = viva[Offspring].of({waiter.id} if waiter else set())
        return [*(run.execution for run in running), *queued]
    task_id, _, dispatch_id = target.partition("/")
    if dispatch_id:
        begun = [run.execution for run in runs.of_task(task_id) if run.execution.dispatch_id == dispatch_id]
        return [*begun, *(each for each in queue.of_task(task_id) if each.id == dispatch_id)]
    above = {waiter.id, *runs.askers(waiter.request)} if waiter else set()
    return [*(run.execution for run in runs.of_task(target) if run.execution.id not in above), *queue.of_task(target)]


@contextmanager
def _lending(viva: Viva, waiter: Execution | None, target: str) -> Iterator[None]:
    run = viva[Runs].live.get(waiter.id) if waiter else None
    if run is None:
        yield
        return
    viva[Runs].begin_wait(run, target)
    viva[Queue].wake()
    try:
        yield
    finally:
        if not viva.stopping.is_set():
            viva[Runs].end_wait(run, target)


def _refuse_deadlock(viva: Viva, waiter: Execution, target: str) -> None:
    seen: set[str] = set()
    frontier = _outstanding(viva, waiter, target)
    while frontier:
        item = frontier.pop()
        if item.id == waiter.id:
            raise VivaError(
                "CONFLICT",
                "this wait could never end: what it waits for is itself waiting for this run",
                "A worktree has one writer at a time. Hand writing to a subtask with `vivactl run`, or end this run.",
            )
        if isinstance(item, Dispatch) and (obstacle := viva[Dependencies].dead_end(item)):
            hint = f"Dispatch or continue that task, or give this one up with `vivactl stop {item.task_id}`."
            raise VivaError("CONFLICT", f"this wait could never end: task {item.task_id} is {obstacle}", hint)
        if item.id not in seen:
            seen.add(item.id)
            frontier += _blockers(viva, item)


def _blockers(viva: Viva, item: Work) -> list[Work]:
    live = viva[Runs].live
    if isinstance(item, Execution):
        return [work for target in live[item.id].awaiting for work in _outstanding(viva, item, target)]
    writers: list[Work] = [
        run.execution for run in live.values() if item.writes and run.execution.writes == item.writes
    ]
    return writers + [work for task_id in item.options.after for work in _outstanding(viva, None, task_id)]


def _result(call: Call, target: str) -> Execution:
    store = call.viva.store
    target, _, dispatch_id = target.partition("/")
    if ran := store.value("SELECT id FROM executions WHERE dispatch_id = ?", dispatch_id):
        return call.execution(ran)
    problem = store.value("SELECT problem FROM tasks WHERE id = ?", target)
    # A cancelled request does not speak for a task on which a run has ended since.
    outlived = problem and problem.startswith("cancelled") and store.value(_LAST_END, target) == "execution.finished"
    if dispatch_id or (problem and not outlived):
        message = f"task {target} did not run: {problem or 'the request left the queue'}"
        raise VivaError("UNAVAILABLE", message, f"See `vivactl why {target}`.")
    execution = call.execution(target)
    if not execution.settled:
        raise VivaError("CONFLICT", f"nothing but this run is at work on {target}", "Wait for a subtask, or use --all.")
    return execution


def _oldest_unsettled(viva: Viva) -> int:
    oldest = viva.store.value("SELECT min(rowid) FROM executions INDEXED BY executions_unsettled WHERE NOT settled")
    return int(oldest or viva.store.value("SELECT coalesce(max(rowid), 0) + 1 FROM executions"))


def _tally(call: Call, since: tuple[int, int]) -> dict[str, Any]:
    """The owner hears of the runs that it waited for, and a run of all that it asked for."""
    viva, dropped = call.viva, _dropped(call, since[1])
    if call.caller:
        asked = {"json_extract(request, '$.id') = ?": call.caller.id} | call.within_reach("task_id")
        ended = viva.store[Execution].newest(100_000, asked)
        bad = [each for each in ended if not each.success]
        return {"count": len(ended), "success": not (bad or dropped), "executions": _views(viva, ended), **dropped}
    unwell = "NOT ((status = 'completed' OR lingered) AND failure_reason IS NULL AND attention = '[]')"
    bad = viva.store[Execution].where(f"rowid >= ? AND {unwell} LIMIT {LISTED}", since[0])
    count = viva.store.value("SELECT count(*) FROM executions WHERE rowid >= ?", since[0])
    return {"count": count, "success": not (bad or dropped), "executions": _views(viva, bad), **dropped}


def _dropped(call: Call, after: int) -> dict[str, list[dict[str, Any]]]:
    """Requests that left the queue without running, if there are any."""
    scope = call.within_reach("task_id") | {"json_extract(data, '$.request.id') = ?": call.caller and call.caller.id}
    found = [
        {"task_id": event.task_id, "reason": event.data["reason"]}
        for type in ("dispatch.failed", "dispatch.cancelled")
        for event in call.viva.journal.read(type, scope, LISTED, 0 if call.caller else after)
    ]
    return {"did_not_run": found} if found else {}


def _views(viva: Viva, executions: list[Execution]) -> list[dict[str, Any]]:
    return [execution_view(viva, each) for each in executions[:LISTED]]
