"""A run's life. Every change of phase is one call of `advance`, which touches nothing.

    queued → preparing → launching → running → collecting → checking → done

A run is a dispatch until its launch is on record, and from then on an execution.
"""

from enum import Enum, auto
from typing import TypeVar, cast

from msgspec import Struct
from msgspec.structs import replace

from vivad.model.causes import Attention
from vivad.model.execution import Dispatch, Execution, Handle, RunSpec, Status, Stop
from vivad.model.language import english
from vivad.model.result import Cancelled, Failed, Lost, NeedsInput, Result, Succeeded

R = TypeVar("R", bound=Dispatch | Execution)
_GONE = english("Its process is gone and recorded no result, as after a reboot.")
_OVERFLOWED = english("Some of its output was lost: it passed max_output_mb, or could not be written.")


class Event(Struct, frozen=True):
    pass


class Admitted(Event, frozen=True):
    """The queue has room for it, and nothing stands in its way."""


class Postponed(Event, frozen=True):
    """It has not started, and cannot now."""


class Prepared(Event, frozen=True):
    execution: Execution


class Dropped(Event, frozen=True):
    result: Cancelled | Failed


class Started(Event, frozen=True):
    handle: Handle


class Attached(Event, frozen=True):
    """The daemon has come to hold its process or its check's, which an earlier stop could not reach."""


class StopAsked(Event, frozen=True):
    stop: Stop
    at: str
    detail: str | None = None


class Exited(Event, frozen=True):
    pass


class Collected(Event, frozen=True):
    """Its exit code and its output have been read."""

    at: str
    exit_code: int | None
    overflowed: bool = False
    failure_reason: str | None = None
    detail: str | None = None
    attention: list[Attention] = []


class Checked(Event, frozen=True):
    failure: str | None  # None: it passed


class Abandoned(Event, frozen=True):
    """Nothing more can be learnt of it here."""

    at: str
    detail: str


class Effect(Enum):
    PREPARE = auto()
    REQUEUE = auto()
    REMOVE = auto()  # from the queue, without having run
    RECORD = auto()  # the execution takes the place of its dispatch
    ANNOUNCE_STOP = auto()
    SIGNAL = auto()  # its process, or its check's, once the change is committed
    CHECK = auto()
    SETTLE = auto()


def advance(run: R, event: Event) -> tuple[R, list[Effect]]:
    """The run as it is after the event, and what is then to be done. An event that cannot happen raises."""
    if run.phase == "done":
        return run, []
    after: Dispatch | Execution
    after, effects = _in_queue(run, event) if isinstance(run, Dispatch) else _launched(run, event)
    return cast(R, after), effects


def _in_queue(run: Dispatch, event: Event) -> tuple[Dispatch, list[Effect]]:
    match run.phase, event:
        case "queued", Admitted():
            return replace(run, phase="preparing"), [Effect.PREPARE]
        case "preparing", Prepared(execution):
            return replace(run, phase="launching", launching=execution), []
        case "preparing" | "launching", Postponed():
            return replace(run, phase="queued", launching=None, spec=_unclaimed(run.spec)), [Effect.REQUEUE]
        case "launching", Dropped(Cancelled()):  # Its process may have begun, so it is the execution that is stopped.
            return run, []
        case _, Dropped():
            return replace(run, phase="done"), [Effect.REMOVE]
    raise ValueError(f"{run.id} is {run.phase}, and cannot be {type(event).__name__}")


def _unclaimed(spec: RunSpec) -> RunSpec:
    return replace(spec, machine=None) if spec.machine else spec


def _launched(run: Execution, event: Event) -> tuple[Execution, list[Effect]]:
    match run.phase, event:
        case "launching", Started(handle):
            return replace(run, phase="running", handle=handle), [Effect.RECORD]
        case "running" | "collecting" | "checking", Attached():
            unwanted = run.stopped_on_request if run.phase == "checking" else run.stop
            return run, [Effect.SIGNAL] if unwanted else []
        case "running" | "collecting" | "checking", StopAsked() as asked:
            return _stopped(run, asked)
        case "running" | "collecting", Exited():
            return replace(run, phase="collecting"), []
        case "collecting", Collected() as collected:
            run = _with_outcome(run, collected)
            if not (run.options.check and run.ended_well):
                return _done(run)
            return _unchecked(run) if run.stopped_on_request else (replace(run, phase="checking"), [Effect.CHECK])
        case "checking", Checked() if run.stopped_on_request:  # whatever the check made of its signal
            return _unchecked(run)
        case "checking", Checked(failure):
            detail = " ".join(filter(None, (run.detail, failure)))
            return _done(replace(_flagged(run, "check_failed"), detail=detail) if failure else run)
        case _, Abandoned() as abandoned:
            return _lost(run, abandoned)
    raise ValueError(f"{run.id} is {run.phase}, and cannot be {type(event).__name__}")


def _stopped(run: Execution, event: StopAsked) -> tuple[Execution, list[Effect]]:
    stop = event.stop
    if run.phase == "running" and run.stop is None:
        run = replace(run, status="stopped", finished_at=event.at, failure_reason=stop.reason, detail=event.detail)
        return replace(run, stop=stop), [Effect.ANNOUNCE_STOP, Effect.SIGNAL]
    if stop.on_request:  # It keeps the status that it has or ends with, but no check or continuation follows.
        return replace(run, stop=replace(run.stop or stop, by=stop.by, on_request=True)), [Effect.SIGNAL]
    return run, []


def _lost(run: Execution, event: Abandoned) -> tuple[Execution, list[Effect]]:
    unrecorded = run.phase == "launching"
    if run.status == "running":
        run = replace(run, status="unknown" if unrecorded else "exited", finished_at=event.at)
    elif run.ended_well:  # which would read like a success
        run = _flagged(run, "outcome_unknown")
    return replace(run, phase="done", result=Lost(), detail=event.detail), [Effect.RECORD] * unrecorded + [
        Effect.SETTLE
    ]


def _with_outcome(run: Execution, event: Collected) -> Execution:
    """Why Viva ended it comes before what its output says."""
    reason, detail = run.failure_reason or event.failure_reason, run.detail or event.detail
    if run.status == "running":
        status: Status = "exited" if event.exit_code is None else "failed" if event.exit_code else "completed"
        run, detail = replace(run, status=status, finished_at=event.at), _GONE if status == "exited" else detail
    if event.overflowed:
        reason, detail = run.failure_reason or "output_limit", _OVERFLOWED
    return _flagged(replace(run, exit_code=event.exit_code, failure_reason=reason, detail=detail), *event.attention)


def _flagged(run: Execution, *codes: Attention) -> Execution:
    return replace(run, attention=list(dict.fromkeys([*run.attention, *codes])))


def _unchecked(run: Execution) -> tuple[Execution, list[Effect]]:
    assert run.stop
    return replace(_flagged(run, "check_failed"), phase="done", result=Cancelled(run.stop.by)), [Effect.SETTLE]


def _done(run: Execution) -> tuple[Execution, list[Effect]]:
    causes = [code for code in run.causes if code != "question"]
    result: Result
    if run.stop and run.status == "stopped" and not (run.stop.reason or run.stop.lingered):
        result = Cancelled(run.stop.by)
    elif run.status == "exited":
        result = Lost()
    elif causes or not run.ended_well:
        result = Failed(causes[0] if causes else "exit_code", run.detail)
    else:
        result = NeedsInput(run.question) if run.question else Succeeded()
    return replace(run, phase="done", result=result), [Effect.SETTLE]
