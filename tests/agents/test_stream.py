"""Streams that no stub provokes: damaged, huge, or from other versions and services."""

import json
import random
import time
import tracemalloc
from datetime import datetime

import msgspec
import pytest

from agents.recorded import RUNS, jsonl, pages, recording, result, says
from support.clis import NAMES
from vivad.agents.events import Called, Trouble
from vivad.agents.failures import meaning_of
from vivad.agents.models import is_substitute
from vivad.agents.outcome import Spend, tokens
from vivad.agents.resets import reset_time
from vivad.agents.skills import loaded_by
from vivad.agents.stream import Stream

ODD = [None, True, -1, 1e308, float("nan"), 10**30, "", "\ud83d\x1b[2J", "result", [], [None, [1]], {}, {"type": []}]


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log"


def conclude(log, data, reader="claude", code=0, model=None, **options):
    log.write_bytes(data)
    return Stream(reader, log, model, **options).conclude(code)


def mutated(value, rng):
    if rng.random() < 0.06:
        return rng.choice(ODD)
    if isinstance(value, dict):
        return {name: mutated(item, rng) for name, item in value.items() if rng.random() > 0.03}
    return [mutated(item, rng) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize("cli", NAMES)
def test_any_damage_still_gives_an_outcome_that_can_be_stored(log, cli):
    rng = random.Random(cli)
    own = [line for of, name in RUNS if of == cli for line in recording(of, name).splitlines()]
    foreign = [line for other in NAMES for line in recording(other, "success").splitlines()]
    for _ in range(60):
        lines = []
        for line in rng.choices(own, k=25) + rng.choices(foreign, k=3):
            event = json.dumps(mutated(json.loads(line), rng)).encode() if line.startswith(b'{"') else line
            lines.append(rng.choices([event, event[: rng.randrange(len(event) + 1)], rng.randbytes(20)], [20, 1, 1])[0])
        outcome = conclude(log, b"\n".join(lines), cli, rng.choice([0, 1, None]), "some-model-1")
        assert msgspec.json.decode(msgspec.json.encode(outcome), type=type(outcome)) == outcome
        assert all(0 <= count < 2**63 for count in (outcome.usage or {}).values())
        for raw in (False, True):
            assert b"\x1b" not in "".join(pages(cli, log, raw)).encode()


@pytest.mark.parametrize("cli", NAMES)
def test_unknown_lines_and_line_endings_change_nothing(log, cli):
    clean = recording(cli, "success")
    noise = b'\r\n\n{"type":"new"}\n[1]\n{"type":7}\n\xff{\n' + b'{"a":' * 5000 + b"\n"
    assert conclude(log, b"\xef\xbb\xbf" + clean.strip().replace(b"\n", noise), cli) == conclude(log, clean, cli)


@pytest.mark.parametrize("cli", NAMES)
def test_stderr_without_a_line_end_hides_no_event(log, cli):
    clean = recording(cli, "success")
    assert conclude(log, clean.replace(b"\n{", b"\n\x1b[?25hworking...{"), cli) == conclude(log, clean, cli)


def test_memory_stays_flat_on_a_huge_line(log):
    with log.open("wb") as output:
        output.writelines([b'{"type":"user","text":"', *[b"x" * 2**20] * 50, b'"}\n', jsonl(says("Done."), result())])
    tracemalloc.start()
    outcome = Stream("claude", log, None).conclude(0)
    shown = "".join(pages("claude", log))
    raw_size = sum(map(len, pages("claude", log, raw=True)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (outcome.summary, outcome.failure_reason) == ("Done.", None)
    assert shown == "note   A very long line is left out here; --raw shows it.\nagent  Done.\n"
    assert raw_size == log.stat().st_size
    assert peak < 12 << 20


def test_without_a_reader_the_summary_is_the_tail(log):
    assert Stream(None, log, None).conclude(0).summary is None
    with log.open("wb") as output:
        output.seek(1 << 36)  # a hole that nobody could read through in time
        output.write(b"".join(b"\nline %d" % n for n in range(30)) + b"\r\n\x1b[31merror 401\x1b[0m hunter22\n\n")
    outcome = Stream(None, log, None, ["hunter22"]).conclude(0)
    assert outcome.summary.splitlines() == [*(f"line {n}" for n in range(21, 30)), "error 401 [redacted]"]
    assert (outcome.failure_reason, outcome.attention) == (None, [])


def test_the_summary_is_redacted_before_it_is_cut(log):
    summary = conclude(log, jsonl(result("x" * 15_995 + "correct-horse" * 9)), secrets=["correct-horse"]).summary
    assert summary.endswith("x[redacted]…")


def test_trouble_that_passes_is_forgotten(log):
    retry = {"type": "system", "subtype": "api_retry", "error_status": 401}
    overage = {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "isUsingOverage": True}}
    log.write_bytes(jsonl(retry, says("Hello"), retry, says("The API says 429: rate limit"), overage))
    stream = Stream("claude", log, None)
    stream.advance()
    assert (stream.live.failure_reason, stream.live.retrying) == (None, None)


def test_claude_without_figures_of_its_own_turn(log):
    call = says("a", id="one", usage={"input_tokens": 10, "output_tokens": 2})
    assert conclude(log, jsonl(call, call), code=None).usage == tokens(10, 2, 0)
    resumed = jsonl(call, result(total_cost_usd=1.5, usage={"input_tokens": 10, "output_tokens": 5}))
    outcome = conclude(log, resumed, earlier=Spend(tokens(500, 50, 0), 1.0))
    assert (outcome.cost_usd, outcome.usage) == (0.5, tokens(10, 5, 0))


def test_a_silent_swap_shows_but_a_sub_agents_model_does_not(log):
    other = says("Done.", model="claude-haiku-4-5")
    assert conclude(log, jsonl(other, result()), model="opus").attention == ["model_substituted"]
    assert conclude(log, jsonl(other | {"parent_tool_use_id": "t"}, result()), model="opus").attention == []


@pytest.mark.parametrize(("served", "attention"), [("gpt-5-mini", ["model_substituted"]), ("gpt-5-2026-01-01", [])])
def test_pi_tells_which_model_answered(log, served, attention):
    message = says("Done.", role="assistant", model="gpt-5", responseModel=served)["message"]
    events = jsonl({"type": "message_end", "message": message}, {"type": "agent_end"})
    assert conclude(log, events, "pi").attention == attention


def test_opencode_is_not_left_to_ask_again_for_ever(log):
    broken = jsonl({"type": "text", "part": {"text": "I will"}}, {"type": "step_finish", "part": {"reason": "unknown"}})
    call = jsonl({"type": "tool_use", "part": {"tool": "bash"}})
    assert conclude(log, (broken + call) * 30, "opencode", None).failure_reason is None
    assert conclude(log, broken * 30, "opencode", None).failure_reason == "agent_error"


def test_a_session_id_cannot_be_an_option(log):
    assert conclude(log, jsonl(result(session_id="--dangerously-skip-permissions"))).session_id is None


@pytest.mark.parametrize(
    ("asked", "served", "swapped"),
    [
        ("sonnet[1m]", "claude-sonnet-4-5-20250929", False),
        ("claude-opus-4-0", "claude-opus-4-20250514", False),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", "claude-sonnet-4-5-20250929", False),
        ("z-ai/GLM-4.6", "glm-4.6", False),
        ("opusplan", "claude-sonnet-4-5", False),
        ("auto-gemini-3", "gemini-2.5-flash", False),
        ("claude-opus-4-5", "claude-opus-4-1", True),
        ("claude-opus-4-5", "claude-opus-4-4", True),
        ("claude-opus-5-5", "claude-opus-4-5", True),
        ("gemini-2.5-flash", "gemini-2.5-flash-lite", True),
    ],
)
def test_model_names(asked, served, swapped):
    assert is_substitute(asked, served) == swapped


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        ("Your access token could not be refreshed. Please log out and sign in again.", "auth_failed"),
        ("Credit balance is too low", "rate_limited"),
        ("The 'x' model is not supported when using Codex with a ChatGPT account.", "model_unavailable"),
        ("getaddrinfo ENOTFOUND api.example.com", "network_unreachable"),
        ("503: the quota service is down", "overloaded"),
        ("500: the quota service is down", "agent_error"),
        ("Prompt is too long: 401429 tokens", "context_full"),
    ],
)
def test_errors_in_prose(message, reason):
    assert meaning_of(Trouble(message)).reason == reason


def test_reset_times_in_prose():
    now = datetime(2030, 1, 2, 12).timestamp()
    assert reset_time(Trouble("Try again in 2 days 3 hours 5 minutes."), now) == now + 2 * 86400 + 3 * 3600 + 300
    assert reset_time(Trouble("Please retry in 1.5s."), now) == now + 1.5
    assert reset_time(Trouble("try again at Jan 3rd, 2030 9:04 AM."), now) == datetime(2030, 1, 3, 9, 5).timestamp()
    assert reset_time(Trouble(f"Claude AI usage limit reached|{int(now) + 9}"), now) == now + 9
    assert reset_time(Trouble("try again at 99:99 PM"), now) is None
    assert reset_time(Trouble("", resets_at=now * 1000), now) is None


def test_only_reading_a_skill_loads_it():
    def shell(command):
        return loaded_by(Called("", "shell", {"command": command}))

    assert shell("""bash -lc "sed -n '1,200p' /s/a/SKILL.md && cat /s/整理/SKILL.md" """) == ["a", "整理"]
    assert shell("cat > /s/a/SKILL.md; ls /s/b/SKILL.md") == []
    assert loaded_by(Called("", "Write", {"file_path": "/s/a/SKILL.md"})) == []


def called(tool, output, failed=True):
    use = {"type": "tool_use", "id": "t", "name": tool, "input": {}}
    answer = {"type": "tool_result", "tool_use_id": "t", "content": output, "is_error": failed}
    return [{"type": "assistant", "message": {"content": [use]}}, {"type": "user", "message": {"content": [answer]}}]


REFUSED = called("Bash", "could not create cache path: Read-only file system\n1 failed")


@pytest.mark.parametrize(
    ("events", "read_only", "denied"),
    [
        (REFUSED, True, False),
        (REFUSED, False, True),
        (REFUSED + called("Bash", "1 passed", failed=False), False, False),
        (called("Bash", "Unable to create '/r/.git/packed-refs.lock': Read-only file system\n1 failed"), False, False),
        (called("Write", "EROFS: read-only file system") + called("Bash", "", failed=False), True, True),
    ],
)
def test_the_sandbox_denies_only_what_was_not_ordinary_work(log, events, read_only, denied):
    assert conclude(log, jsonl(*events, result()), read_only=read_only).attention == ["permission_denied"] * denied


def test_a_reset_that_is_near_is_kept(log):
    soon = int(time.time()) + 5
    limit = {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": soon}}
    retry = {"type": "system", "subtype": "api_retry", "error_status": 429, "retry_delay_ms": 500}
    assert conclude(log, jsonl(limit, retry, result("Limit", is_error=True, api_error_status=429))).resets_at == soon


def test_the_cause_is_told_in_place_of_the_usage_help(log):
    printed = b"Unknown arguments: colour\nUsage: gemini [options]\n" + b"  -h, --help  Show help\n" * 40
    assert conclude(log, printed, "gemini", 1).detail.endswith(": Unknown arguments: colour.")


def test_opencode_has_its_own_words_for_a_refused_edit(log):
    state = {"status": "error", "error": "Unknown: FileSystem.writeFile (/demo/work/n.txt)"}
    edit = jsonl({"type": "tool_use", "part": {"tool": "write", "state": state}})
    assert conclude(log, edit + recording("opencode", "success"), "opencode").attention == ["permission_denied"]
