"""A run's transitions, with no daemon."""

import pytest
from msgspec.structs import replace

from vivad.model.execution import Authority, Dispatch, EngineUsed, Execution, Handle, Request, RunSpec, Stop
from vivad.model.life import (
    Abandoned,
    Admitted,
    Attached,
    Checked,
    Collected,
    Dropped,
    Effect,
    Exited,
    Postponed,
    Prepared,
    Started,
    StopAsked,
    advance,
)
from vivad.model.options import RunOptions
from vivad.model.result import Cancelled, Failed, Lost, NeedsInput, Succeeded
from vivad.model.work import WorkLocation

SPEC = RunSpec(member_id="m1", mode="write", options=RunOptions(), request=Request("user", "owner"))
QUEUED = Dispatch(id="q1", task_id="t1", spec=SPEC, queued_at="then")
PLAIN = Execution(
    **dict.fromkeys(("id", "task_id", "member_id", "role", "tool", "sandbox", "dispatch_id", "account"), "x"),
    engine=EngineUsed("shell", None),
    work_location=WorkLocation("scratch", "/work", None, "write"),
    authority=Authority(),
    spec=SPEC,
    output_path="/run/output.log",
    started_at="then",
)
CHECKED = replace(PLAIN, spec=SPEC.with_options(check="make test"))
ASKING = replace(PLAIN, question="Which?", attention=["question"])

START, EXIT, GONE = Started(Handle("boot", 7, "9")), Exited(), Abandoned("now", "Gone.")
CANCEL, FAIL = Dropped(Cancelled("owner")), Dropped(Failed("not_started"))
STOP = StopAsked(Stop("owner", on_request=True), "now")
TIMEOUT = StopAsked(Stop("viva", "timeout"), "now", "Too long.")
LINGER = StopAsked(Stop("viva", lingered=True), "now")
OK, KILLED, PASSED = Collected("now", 0), Collected("now", 143), Checked(None)
LIMITED = Collected("now", 1, failure_reason="rate_limited", detail="No more.")


def after(run, *events):
    effects = []
    for event in events:
        before = replace(run)
        new, effects = advance(run, event)
        assert run == before, "advance changed its argument"
        run = new
    return run, " ".join(effect.name for effect in effects)


@pytest.mark.parametrize(
    ("run", "events", "phase", "effects"),
    [
        (QUEUED, [Admitted()], "preparing", "PREPARE"),
        (QUEUED, [Admitted(), Postponed()], "queued", "REQUEUE"),
        (QUEUED, [Admitted(), Prepared(PLAIN)], "launching", ""),
        (QUEUED, [Admitted(), Prepared(PLAIN), Postponed()], "queued", "REQUEUE"),
        (QUEUED, [CANCEL], "done", "REMOVE"),
        (QUEUED, [CANCEL, FAIL], "done", ""),
        (QUEUED, [Admitted(), CANCEL], "done", "REMOVE"),
        (QUEUED, [Admitted(), Prepared(PLAIN), CANCEL], "launching", ""),
        (QUEUED, [Admitted(), Prepared(PLAIN), FAIL], "done", "REMOVE"),
        (PLAIN, [START], "running", "RECORD"),
        (PLAIN, [GONE], "done", "RECORD SETTLE"),
        (PLAIN, [START, GONE], "done", "SETTLE"),
        (PLAIN, [START, Attached()], "running", ""),
        (PLAIN, [START, STOP], "running", "ANNOUNCE_STOP SIGNAL"),
        (PLAIN, [START, STOP, TIMEOUT], "running", ""),
        (PLAIN, [START, TIMEOUT, STOP], "running", "SIGNAL"),
        (PLAIN, [START, TIMEOUT, Attached()], "running", "SIGNAL"),
        (PLAIN, [START, EXIT], "collecting", ""),
        (PLAIN, [START, EXIT, TIMEOUT], "collecting", ""),
        (PLAIN, [START, EXIT, OK], "done", "SETTLE"),
        (CHECKED, [START, EXIT, OK], "checking", "CHECK"),
        (CHECKED, [START, EXIT, KILLED], "done", "SETTLE"),
        (CHECKED, [START, EXIT, OK, STOP], "checking", "SIGNAL"),
        (CHECKED, [START, EXIT, OK, STOP, Attached()], "checking", "SIGNAL"),
        (CHECKED, [START, LINGER, EXIT, KILLED, Attached()], "checking", ""),
    ],
)
def test_phases_and_effects(run, events, phase, effects):
    run, last = after(run, *events)
    assert (run.phase, last) == (phase, effects)


@pytest.mark.parametrize(
    ("run", "events", "verdict", "result", "on_request"),
    [
        (PLAIN, [EXIT, OK], "completed", Succeeded(), False),
        (PLAIN, [EXIT, Collected("now", 3)], "failed (exit code 3)", Failed("exit_code"), False),
        (PLAIN, [EXIT, LIMITED], "failed (rate_limited)", Failed("rate_limited", "No more."), False),
        (PLAIN, [EXIT, replace(OK, attention=["odd"])], "completed (odd)", Failed("odd"), False),
        (PLAIN, [EXIT, Collected("now", None)], "exited", Lost(), False),
        (PLAIN, [GONE], "exited", Lost(), False),
        (ASKING, [EXIT, OK], "completed (question)", NeedsInput("Which?"), False),
        (ASKING, [EXIT, KILLED], "failed (question)", Failed("exit_code"), False),
        (PLAIN, [STOP, EXIT, OK], "stopped", Cancelled("owner"), True),
        (PLAIN, [STOP, EXIT, LIMITED], "stopped (rate_limited)", Cancelled("owner"), True),
        (PLAIN, [EXIT, STOP, OK], "completed", Succeeded(), True),
        (PLAIN, [EXIT, STOP, LIMITED], "failed (rate_limited)", Failed("rate_limited", "No more."), True),
        (PLAIN, [TIMEOUT, EXIT, LIMITED], "stopped (timeout)", Failed("timeout", "Too long."), False),
        (PLAIN, [TIMEOUT, STOP, EXIT, KILLED], "stopped (timeout)", Failed("timeout", "Too long."), True),
        (PLAIN, [LINGER, EXIT, KILLED], "stopped", Succeeded(), False),
        (CHECKED, [EXIT, OK, PASSED], "completed", Succeeded(), False),
        (CHECKED, [LINGER, EXIT, KILLED, PASSED], "stopped", Succeeded(), False),
        (CHECKED, [EXIT, OK, Checked("Red.")], "completed (check_failed)", Failed("check_failed", "Red."), False),
        (CHECKED, [EXIT, STOP, OK], "completed (check_failed)", Cancelled("owner"), True),
        (CHECKED, [EXIT, OK, STOP, PASSED], "completed (check_failed)", Cancelled("owner"), True),
        (CHECKED, [LINGER, STOP, EXIT, KILLED], "stopped (check_failed)", Cancelled("owner"), True),
        (CHECKED, [EXIT, OK, GONE], "completed (outcome_unknown)", Lost(), False),
    ],
)
def test_results(run, events, verdict, result, on_request):
    run, _ = after(run, START, *events)
    assert (run.verdict, run.result, run.stopped_on_request) == (verdict, result, on_request)
    assert run.settled and run.success == (result == Succeeded())
    for event in (START, STOP, EXIT, OK, PASSED, GONE):
        assert advance(run, event) == (run, list[Effect]())


def test_lost_output_is_no_success():
    run, _ = after(CHECKED, START, EXIT, replace(OK, overflowed=True))
    assert (run.status, run.result.reason) == ("completed", "output_limit")


@pytest.mark.parametrize(
    ("run", "events"),
    [
        (QUEUED, [Prepared(PLAIN)]),
        (QUEUED, [Admitted(), Admitted()]),
        (PLAIN, [START, START]),
        (PLAIN, [START, OK]),
        (CHECKED, [START, EXIT, PASSED]),
        (CHECKED, [START, EXIT, OK, OK]),
    ],
)
def test_no_step_is_skipped_or_taken_twice(run, events):
    with pytest.raises(ValueError, match="cannot be"):
        after(run, *events)
