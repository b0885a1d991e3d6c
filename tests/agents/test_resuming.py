"""Which session a continuation resumes, and what it is told."""

import pytest

from agents.recorded import result, says
from agents.replaying import FINE, HANG, emitting, hire

DONE = emitting(says("Done."), result(session_id="one"))


@pytest.fixture
def agent(viva):
    """`agent(script)` sets what ann's CLI does next. It leaves what it was told in `prompt`."""

    def agent(script):
        return viva.program("agent", "cat >prompt\n" + script)

    worker = {"name": "agent", "reader": "claude", "command": str(agent(DONE)), "args": [], "stdin": True}
    viva.catalog(workers=[worker | {"resume": ["{session}"]}], engines=[{"id": "agent", "tool": "agent"}])
    viva.member("ann", engine="agent")
    return agent


def test_a_resumed_session_hears_why_its_last_run_was_no_success(viva, agent):
    first = viva.finish("Work", to="ann", check="test -e mended")
    scratch = viva.home / "scratch" / first["task_id"]
    (scratch / "mended").touch()
    second = viva.wait(viva.call("continue", id=first["id"]))
    told = (scratch / "prompt").read_text()
    assert told.startswith("# Continue task") and "no success" in told and told.count("`test -e mended` failed") == 1
    assert second["success"] and viva.wait(viva.call("continue", id=second["id"]))["success"]
    told = (scratch / "prompt").read_text()
    assert told.startswith("# Continue task") and "no success" not in told


def test_an_answer_that_never_reached_the_model_is_given_again(viva, agent):
    first = viva.finish("Work", to="ann")
    prompt = viva.home / "scratch" / first["task_id"] / "prompt"
    agent(emitting(result("Internal error", is_error=True, api_error_status=500, session_id="one")))
    failed = viva.wait(viva.call("continue", id=first["id"], text="Use the green pot."))
    agent(DONE)
    again = viva.wait(viva.call("continue", id=failed["id"]))
    assert again["resumed"] and "Use the green pot." in prompt.read_text()
    assert viva.wait(viva.call("continue", id=again["id"]))["success"]
    assert "Use the green pot." not in prompt.read_text()


def test_a_session_outlasts_a_run_that_was_stopped_before_it_said_a_word(viva):
    hire(viva, ann="claude")
    first = viva.finish(DONE, "ann")
    silent = viva.call("continue", id=first["id"], text=HANG)["execution_id"]
    assert viva.call("stop", id=silent)["session_id"] == "one"
    assert viva.wait(viva.call("continue", id=silent, text=FINE))["resumed"]


def test_a_session_that_the_cli_no_longer_has_is_not_tried_twice(viva, agent):
    first = viva.finish("Work", to="ann")
    gone = {"subtype": "error_during_execution", "startup_failure_reason": "resume_target_not_found"}
    agent(emitting(result("", is_error=True, num_turns=0, session_id="one", **gone)) + "exit 1")
    failed = viva.wait(viva.call("continue", id=first["id"]))
    agent(DONE)
    again = viva.wait(viva.call("continue", id=failed["id"]))
    assert (failed["failure_reason"], again["resumed"], again["success"]) == ("agent_error", False, True)
