"""The client against a scripted agent, for what no real one does on request."""

import json
import subprocess
import sys

import pytest

from vivad.agents.acp.turn import Turn
from vivad.agents.catalog.files import Catalogs
from vivad.agents.stream import Stream

AGENT = """
import json, sys
def send(**message): print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)
def say(text):
    update = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}
    send(method="session/update", params={"sessionId": "s", "update": update})
def end(reason="end_turn"): send(id=request["id"], result={"stopReason": reason})
def ask(kind):
    options = [{"optionId": each, "kind": each} for each in ("allow_always", "allow_once", "reject_once")]
    call = {"toolCallId": "c", "title": "Tool", "kind": kind}
    send(id="p", method="session/request_permission", params={"sessionId": "s", "toolCall": call, "options": options})
    say(json.loads(input())["result"]["outcome"]["optionId"])
for request in map(json.loads, sys.stdin):
    if request["method"] == "session/prompt":
        exec(request["params"]["prompt"][0]["text"])
    else:
        send(id=request["id"], result={"sessionId": "s"})
"""
NO_LOGIN = {"code": -32000, "message": "Authentication required"}


def run_turn(tmp_path, script, **fields):
    (prompt := tmp_path / "prompt").write_text(script)
    command = Turn(prompt_file=str(prompt), cwd=str(tmp_path), **fields).command([sys.executable, "-c", AGENT])
    with (tmp_path / "log").open("ab") as log:
        code = subprocess.run(command, stdout=log, stderr=log, timeout=60).returncode
    return Stream("acp", tmp_path / "log", None).conclude(code)


@pytest.mark.parametrize(
    ("script", "may_write", "expected"),
    [
        ("ask('edit'); end()", True, (None, [], "allow_once")),
        ("ask('read'); say(' '); ask('edit'); end()", False, (None, ["permission_denied"], "allow_once reject_once")),
        ("say('Half'); end('max_tokens')", True, ("agent_error", ["agent_error"], "Half")),
        ("say('Half'); sys.exit(0)", True, ("agent_error", [], "Half")),
        (f"send(id=request['id'], error={json.dumps(NO_LOGIN)})", True, ("auth_failed", [], None)),
    ],
)
def test_permissions_and_bad_endings(tmp_path, script, may_write, expected):
    outcome = run_turn(tmp_path, script, may_write=may_write)
    assert (outcome.failure_reason, outcome.attention, outcome.summary) == expected
    assert outcome.session_id is None  # it cannot load one


def test_hermess_word_that_no_reply_came_is_a_failure_that_still_costs_its_tokens(tmp_path):
    hermes = Catalogs(tmp_path).current().worker("hermes")
    result = {"stopReason": "end_turn", "usage": {"inputTokens": 7, "outputTokens": 1}}
    script = f"say('⚠️ No reply: the model returned empty content'); send(id=request['id'], result={result})"
    outcome = run_turn(tmp_path, script, errors_as_answers=True, failed_answers=hermes.failed_answers)
    assert (outcome.failure_reason, outcome.usage["input_tokens"]) == ("agent_error", 7)


def test_an_agent_that_dies_is_not_waited_for_while_its_child_holds_the_pipe(tmp_path):
    child = "import subprocess; subprocess.Popen(['cat'])"  # which ends only when the client closes the pipe
    outcome = run_turn(tmp_path, f"{child}; say('Half'); sys.exit(3)")
    assert (outcome.failure_reason, outcome.summary) == ("agent_error", "Half")


LIMIT, WHOLE = "max_iterations_reached(90/90)", "text_response(finish_reason=stop)"


@pytest.mark.parametrize(
    ("stop", "logged", "cause"),
    [
        *((each, [], each) for each in ("max_tokens", "max_turn_requests", "refusal", "cancelled", "new", "")),
        ("end_turn", [], None),
        ("end_turn", [("s", WHOLE)], None),
        ("end_turn", [("s", LIMIT)], LIMIT),
        ("end_turn", [("s", "partial_stream_recovery")], "partial_stream_recovery"),
        ("end_turn", [("s", "text_response(finish_reason=length)")], "text_response(finish_reason=length)"),
        ("end_turn", [("subagent", LIMIT), ("s", WHOLE), ("s", LIMIT), ("subagent", LIMIT)], None),
        ("end_turn", [("subagent", WHOLE), ("compressed", LIMIT), ("compressed", WHOLE)], LIMIT),
    ],
)
def test_only_a_turn_that_ended_of_its_own_accord_is_a_success(tmp_path, stop, logged, cause):
    line = (  # as Hermes writes it
        "2027-01-04 22:14:55 [INFO] agent.conversation_loop: Turn ended: reason={1} model=stub-model api_calls=90/90 "
        "budget=90/90 tool_turns=90 last_msg_role=assistant response_len=19 session={0}"
    )
    ending = [{"type": "acp.message", "text": "Half is done."}, {"type": "acp.end", "reason": stop}]
    lines = ['{"type": "acp.session", "id": "s"}', *(line.format(*each) for each in logged), *map(json.dumps, ending)]
    (tmp_path / "log").write_text("\n".join(lines))
    outcome = Stream("acp", tmp_path / "log", None).conclude(0)
    assert (outcome.failure_reason, outcome.summary) == (None if cause is None else "agent_error", "Half is done.")
    assert cause is None or f"cut off ({cause})" in outcome.detail
