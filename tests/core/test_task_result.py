"""A task's result and the rules of `--after`, with no daemon."""

import pytest

from vivad.model.dependency import UNFINISHED, cycle, obstacle
from vivad.model.execution import Authority, EngineUsed, Execution, Request, RunSpec
from vivad.model.options import RunOptions
from vivad.model.result import Cancelled, Failed, Lost, NeedsInput, Succeeded
from vivad.model.task_result import Facts, TaskResult, best, task_result
from vivad.model.work import WorkLocation

ENDS = {
    "ok": {"result": Succeeded()},
    "idle": {"result": Succeeded(), "changed": False},
    "passed": {"result": Succeeded(), "check": "make"},
    "unchecked": {"result": Failed("check_failed"), "attention": ["check_failed"], "check": "make"},
    "crash": {"result": Failed("exit_code"), "status": "failed"},
    "lost": {"result": Lost(), "status": "exited"},
    "stopped": {"result": Cancelled("owner"), "status": "stopped"},
    "asks": {"result": NeedsInput("Which?"), "question": "Which?"},
    "live": {"phase": "running", "status": "running"},
}
NOT_STARTED, WITHDRAWN = Failed("not_started"), Cancelled("owner")


def run(id, told):
    mode, end = told.split(":")
    fields = {"phase": "done", "status": "completed", "changed": mode == "w"} | ENDS[end]
    options, writes = RunOptions(check=fields.pop("check", None)), "t/" if mode == "w" else None
    return Execution(
        **dict.fromkeys(("task_id", "member_id", "role", "tool", "sandbox", "dispatch_id", "account"), "x"),
        **fields,
        id=str(id),
        engine=EngineUsed("shell", None),
        work_location=WorkLocation("scratch", "/work", None, "write"),
        authority=Authority(),
        spec=RunSpec(member_id="m", mode="write", options=options, request=Request("user", "owner"), writes=writes),
        output_path="/run/output.log",
        started_at="then",
    )


@pytest.mark.parametrize(
    ("runs", "facts", "state", "decided_by"),
    [
        ("", {}, "waiting", None),
        ("", {"queued": True}, "waiting", None),
        ("", {"dropped": WITHDRAWN}, "cancelled", None),
        ("", {"dropped": NOT_STARTED}, "failed", None),
        ("w:ok", {"dropped": NOT_STARTED}, "failed", None),
        ("w:ok", {"dropped": WITHDRAWN}, "ready", "0"),
        ("w:live", {}, "working", "0"),
        ("w:crash", {"queued": True}, "working", None),
        ("w:ok r:live", {}, "working", "1"),
        ("w:ok", {}, "ready", "0"),
        ("w:ok", {"work": "merged"}, "merged", "0"),
        ("w:idle", {"work": "unchanged"}, "nothing", "0"),
        ("w:ok", {"work": "unreadable"}, "needs_you", "0"),
        ("w:ok", {"work": "unreadable", "closed": True}, "nothing", "0"),
        ("w:crash r:ok", {}, "failed", "0"),
        ("w:ok r:crash", {}, "ready", "0"),
        ("w:crash w:ok", {}, "ready", "1"),
        ("w:lost", {}, "failed", "0"),
        ("w:stopped", {}, "cancelled", "0"),
        ("r:ok r:crash", {"work": "unchanged"}, "failed", "1"),
        ("r:crash r:ok", {"work": "unchanged"}, "nothing", "1"),
        ("w:unchecked", {}, "failed", "0"),
        ("w:unchecked w:idle", {}, "failed", "0"),
        ("w:unchecked w:passed w:idle", {}, "ready", "2"),
        ("w:asks", {}, "needs_you", "0"),
        ("w:asks", {"closed": True}, "failed", "0"),
        ("w:asks w:ok", {}, "ready", "1"),
        ("w:ok r:asks", {"unanswered": ["1"]}, "needs_you", "1"),
        ("w:ok r:asks", {}, "ready", "0"),
    ],
)
def test_result(runs, facts, state, decided_by):
    result = task_result(Facts(runs=[run(*each) for each in enumerate(runs.split())], **{"work": "unmerged"} | facts))
    assert (result.state, result.execution_id) == (state, decided_by)


@pytest.mark.parametrize(
    ("states", "chosen"),
    [
        ("failed ready", "ready"),
        ("ready working", "working"),
        ("ready merged", "merged"),
        ("cancelled failed", "failed"),
    ],
)
def test_variants(states, chosen):
    assert best([TaskResult(state) for state in states.split()]).state == chosen


@pytest.mark.parametrize(
    ("result", "given", "words"),
    [
        (TaskResult("ready", "x1"), {}, None),
        (TaskResult("nothing", "x1"), {}, None),
        (TaskResult("merged", "x1"), {}, None),
        (TaskResult("ready", "x1"), {"busy": True}, UNFINISHED),
        (TaskResult("ready", "x1"), {"unpicked": True}, "pick a variant"),
        (TaskResult("failed", "x1"), {"cause": "exited"}, "did not succeed: exited; see vivactl why x1"),
        (TaskResult("needs_you", "x1"), {"cause": "completed (question)"}, "did not succeed"),
        (TaskResult("cancelled"), {"cause": "cancelled"}, "did not run: cancelled"),
        (TaskResult("waiting"), {}, "has not been dispatched"),
    ],
)
def test_what_comes_after_a_task(result, given, words):
    found = obstacle("t1", result, **{"busy": False, "unpicked": False, "cause": None} | given)
    assert found is None if words is None else words in found


@pytest.mark.parametrize(
    ("after", "waits", "circle"),
    [("a", {}, "aa"), ("b", {"b": "a"}, "aba"), ("bd", {"b": "c", "c": "a"}, "abca"), ("bc", {"b": "d", "c": "d"}, "")],
)
def test_cycles(after, waits, circle):
    assert cycle("a", list(after), lambda id: waits.get(id, "")) == list(circle)
