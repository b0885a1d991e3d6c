"""Failures are read by their meaning, and what passes by itself costs no task its night."""

import json
import time
from datetime import UTC, datetime

import pytest

from agents.recorded import jsonl, result, says
from agents.replaying import FINE, emitting, hire, limited, spending
from support.harness import until
from vivad.agents.events import Trouble
from vivad.agents.failures import meaning_of
from vivad.agents.resets import reset_time
from vivad.agents.stream import Stream

GLM = "API Error: Request rejected (429) · 已达到 5 小时的使用上限。您的限额将在 2027-01-05 03:52:51 重置"
NOW = datetime(2027, 1, 4, 16, tzinfo=UTC).timestamp()
RESET = datetime(2027, 1, 4, 19, 52, 51, tzinfo=UTC).timestamp()


def refusal(status, text, code="unknown"):
    """As Claude Code passes a service's error on."""
    told = says(text) | {"error": code, "api_error_status": status}
    return told, result(text, is_error=True, api_error_status=status, session_id="one")


def refusing(status, text):
    return emitting(*refusal(status, text)) + "exit 1\n"


def conclude(folder, *events, model=None):
    (folder / "log").write_bytes(jsonl(*events))
    return Stream("claude", folder / "log", model).conclude(0)


@pytest.mark.parametrize(
    ("status", "code", "text", "reason", "cause"),
    [
        (529, "server_error", "API Error: 529 Overloaded. This is a server-side issue", "overloaded", ""),
        (503, "server_error", "API Error: 503 no healthy upstream", "overloaded", ""),
        (503, "server_error", "当前分组 default 下对于模型 opsu 无可用渠道", "overloaded", "model's name"),
        (429, "rate_limit", "当前分组上游负载已饱和", "overloaded", ""),
        (403, "authentication_failed", "API Error: 403 You've reached your usage limit", "rate_limited", ""),
        (403, "authentication_failed", "API Error: 403 Request not allowed", "network_unreachable", "region"),
        (400, "unknown", "User location is not supported for the API use.", "network_unreachable", "region"),
        (403, "authentication_failed", "API Error: 403 Forbidden", "auth_failed", ""),
        (429, "rate_limit", GLM, "rate_limited", ""),
        (500, "server_error", "API Error: 500 insufficient balance (1008)", "rate_limited", "top it up"),
        (403, "authentication_failed", "API Error: 403 用户额度不足", "rate_limited", "top it up"),
        (0, "unknown", "Failed to refresh token: 503 Service Unavailable", "network_unreachable", "refreshed"),
        (0, "unknown", f"OAuth refresh failed: url={'x' * 90} status=503", "network_unreachable", "refreshed"),
        (0, "unknown", "Failed to refresh token: 400 invalid_grant", "auth_failed", ""),
        (0, "unknown", "无效的令牌", "auth_failed", ""),
        (400, "invalid_request", "Prompt is too long", "context_full", ""),
        (400, "unknown", "This model's maximum context length is 131072 tokens", "context_full", ""),
        (400, "unknown", "输入长度超过模型限制", "context_full", ""),
        (429, "rate_limit", "Request exceeds the limit of input tokens per minute", "rate_limited", ""),
        (500, "server_error", "API Error: 500 Internal error", "agent_error", ""),
    ],
)
def test_what_an_error_means(tmp_path, status, code, text, reason, cause):
    outcome = conclude(tmp_path, *refusal(status, text, code))
    assert outcome.failure_reason == reason
    assert cause in outcome.detail and text.rstrip(".") in outcome.detail


@pytest.mark.parametrize(
    ("text", "at"),
    [
        (GLM, RESET),
        ("Usage limit reached for 5 hour. Your limit will reset at 2027-01-05 03:52:51", RESET),
        ("Your usage limit resets at 2027-01-04T19:52:51Z", RESET),
        ("您的限额将在 2027-01-04 20:52:51 +01:00 重置", RESET),
        ("请求过于频繁 请在 1 小时 5 分钟后重试", NOW + 3900),
        ("您的限额将在 2027-13-45 03:52:51 重置", None),
        ("已达到 5 小时的使用上限", None),
    ],
)
def test_when_a_limit_lifts(text, at):
    assert reset_time(Trouble(text), NOW, meaning_of(Trouble(text)).utc_offset) == at


@pytest.mark.parametrize(
    ("asked", "served", "swapped"),
    [("opus", "glm-4.6", False), ("opus", "claude-haiku-4-5", True), ("claude-opus-4-5", "glm-4.6", True)],
)
def test_an_alias_that_the_owner_has_mapped_is_no_substitute(tmp_path, asked, served, swapped):
    began = {"type": "system", "subtype": "init", "model": "glm-4.6"}
    outcome = conclude(tmp_path, began, says("Done.", model=served), result(), model=asked)
    assert outcome.attention == ["model_substituted"] * swapped


def test_the_owners_entries_come_first_and_a_bad_one_is_told(viva):
    hire(viva, ann="claude")
    table, entry = viva.home / "config" / "failures.json", {"id": "mine", "reason": "model_unavailable"}
    table.write_text(json.dumps({"failures": [entry | {"words": ["无可用渠道"], "cause": "Ask the relay"}]}))
    run = viva.finish(refusing(503, "无可用渠道"), "ann")
    assert run["failure_reason"] == "model_unavailable" and run["detail"].startswith("Ask the relay. ")
    table.write_text(json.dumps({"failures": [entry | {"words": ["("]}]}))
    assert viva.finish(refusing(503, "无可用渠道"), "ann")["failure_reason"] == "model_unavailable"
    assert "is no regular expression" in str(viva.call("status"))


def test_only_the_model_that_is_limited_is_held(viva):
    shared = {"reader": "claude", "account": "max"}
    hire(viva, ann=shared | {"model": "opus"}, bob=shared | {"model": "sonnet"})
    limit = {"status": "rejected", "resetsAt": int(time.time()) + 5 * 86400, "rateLimitType": "seven_day_opus"}
    weekly = emitting({"type": "rate_limit_event", "rate_limit_info": limit}) + refusing(429, "Limit reached")
    run = viva.finish(f"if [ -e tried ]; then\n{FINE}else touch tried\n{weekly}fi", "ann")
    assert viva.finish(FINE, "bob")["success"]
    assert "account max (opus) is on hold" in viva.restart().run(FINE, "ann")["waiting"]
    assert viva.call("why", id=run["task_id"])["next"][0].endswith("vivactl account resume max")
    assert viva.call("account.resume", id="max")["resumed"]
    assert viva.wait(run["task_id"])["success"]


def test_a_hold_goes_with_the_provider_but_not_with_a_refreshed_token(viva):
    worker = {"name": "claude", "command": "/bin/sh", "args": ["{prompt_file}"], "prompt": "text"}
    viva.catalog(workers=[worker])
    viva.member("ann", engine="claude")
    (folder := viva.owner_home / ".claude").mkdir(exist_ok=True)
    (folder / ".credentials.json").write_text("{}")
    script = f"if [ -e tried ]; then\n{FINE}else touch tried\n{limited(int(time.time()) + 86400)}fi"
    task = viva.finish(script, "ann")["task_id"]
    (folder / ".credentials.json").write_text('{"claudeAiOauth": {}}')
    assert "on hold" in viva.restart().run(FINE, "ann")["waiting"]
    assert not viva.events("account.resumed")
    (folder / "settings.json").write_text(json.dumps({"env": {"ANTHROPIC_AUTH_TOKEN": "another-providers"}}))
    assert viva.wait(task)["success"]
    assert viva.events("account.resumed")[0]["data"]["why"] == "the provider changed"


def test_a_refused_login_is_tried_again_and_queued_work_keeps_its_place(viva):
    hire(viva, ann="claude")
    viva.call("config.set", key="limit_backoff", value="0.1s")
    assert viva.finish(refusing(401, "No"), "ann")["failure_reason"] == "auth_failed"
    script = f"echo >> tries; if [ $(wc -l < tries) -gt 2 ]; then\n{FINE}else\n{refusing(401, 'No')}fi"
    assert viva.wait(viva.run(script, "ann")["task_id"])["success"]
    until(lambda: not [each for each in viva.call("status")["attention"] if each["kind"] == "hold"])


def test_a_full_context_goes_on_in_a_fresh_session_that_is_told_everything(viva):
    hire(viva, ann="claude")
    viva.call("config.set", key="limit_backoff", value="0.1s")
    full = refusing(400, "Prompt is too long")
    # This worker runs its prompt if it is given one, and otherwise the task's text.
    tell, overload = 'echo "session: $1."\n', spending(1) + refusing(529, "Overloaded")
    prompt = f"{tell}if [ -e tried ]; then\n{FINE}else touch tried\n{overload}fi"
    last = viva.wait(viva.run(tell + full, "ann", prompt=prompt)["task_id"])
    runs = viva.call("executions", task=last["task_id"])[::-1]
    assert [run["failure_reason"] for run in runs] == ["overloaded", "context_full", None]
    assert ["session: one." in viva.output(run["id"]) for run in runs] == [False, True, False]

    hopeless = viva.wait(viva.run(full, "ann")["task_id"])  # the brief alone is too long
    assert (hopeless["failure_reason"], hopeless["continues"]) == ("context_full", None)
    assert "fresh session" in str(viva.call("why", id=hopeless["id"])["next"])
    endless = viva.wait(viva.run(spending(1) + full, "ann")["task_id"])
    assert len(viva.call("executions", task=endless["task_id"])) == 4
