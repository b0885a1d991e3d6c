"""Outcomes of what the six real CLIs wrote."""

import os
import time

import pytest

from agents.recorded import RUNS, pages, recording
from support.clis import MODELS, NAMES
from vivad.agents.outcome import Spend, tokens
from vivad.agents.readers import READERS
from vivad.agents.stream import Stream

VERDICTS = {
    "success": (None, []),
    "resume": (None, []),
    "skill": (None, []),
    "background": (None, []),
    "sub-agent": (None, []),
    "denied": (None, ["permission_denied"]),
    "read-only": (None, ["permission_denied"]),
    "fallback": (None, ["model_substituted"]),
    "empty": ("agent_error", []),
    "budget": ("over_budget", []),
    "401": ("auth_failed", []),
    "no-login": ("auth_failed", []),
    "404": ("model_unavailable", []),
    "no-model": ("model_unavailable", []),
    "429": ("rate_limited", []),
    "limit": ("rate_limited", []),
    "500": ("agent_error", []),
    "offline": ("network_unreachable", []),
}
SILENT = {("qwen", "429"), ("qwen", "500")}  # it reports no wait of under 30 seconds


@pytest.fixture
def replay(tmp_path, monkeypatch):
    def replay(cli, name, **options):
        path = tmp_path / f"{cli}-{name}"
        path.write_bytes(recording(cli, name))
        os.utime(path, (RUNS[cli, name]["written_at"],) * 2)
        stream = Stream(cli, path, MODELS[cli], **options)
        stream.advance()
        return stream

    with monkeypatch.context() as patch:
        patch.setenv("TZ", "UTC")  # as in the recordings, for Codex's local times
        time.tzset()
        yield replay
    time.tzset()


def line_by_line(cli, name, path):
    stream = Stream(cli, path, MODELS[cli])
    with path.open("wb", buffering=0) as log:
        for line in recording(cli, name).splitlines(keepends=True):
            for half in (line[: len(line) // 2], line[len(line) // 2 :]):
                log.write(half)
                stream.advance()
            yield line.decode(), stream.live


@pytest.mark.parametrize(("cli", "name"), sorted(RUNS.keys() - SILENT))
def test_verdict(replay, cli, name):
    stream, code = replay(cli, name), RUNS[cli, name]["exit_code"]
    reason, attention = VERDICTS[name]
    if code is None:  # killed while it was retrying
        assert (stream.live.failure_reason or stream.live.retrying) == reason
        assert not stream.live.finished
        return
    outcome = stream.conclude(code)
    assert outcome.failure_reason == reason
    assert outcome.attention == (["agent_error"] if reason and code == 0 else attention)
    assert bool(outcome.detail) == bool(reason or attention)
    assert outcome.skills == (["tidy"] if name == "skill" else [])


@pytest.mark.parametrize("cli", NAMES)
def test_figures_mean_the_same_and_a_resumed_session_counts_once(replay, cli):
    first = replay(cli, "success").conclude(0)
    fresh = 100 if cli == "claude" else 60  # the stub says 100 and 40 cached, which only Anthropic's API counts apart
    assert first.summary == "Wrote it. 完成。"
    assert first.usage == tokens(3 * fresh, 60, 120)
    assert (first.cost_usd is not None) == READERS[cli].reports_cost

    second = replay(cli, "resume", earlier=Spend(first.usage, first.cost_usd)).conclude(0)
    calls = 2 if cli == "qwen" else 1  # it makes a call of its own after its result, and counts it the next time
    assert second.session_id == first.session_id is not None
    assert second.usage == tokens(calls * fresh, calls * 20, calls * 40)
    assert second.cost_usd == (first.cost_usd and pytest.approx(first.cost_usd / 3))


@pytest.mark.parametrize("cli", NAMES)
def test_a_live_run_finishes_with_its_result_and_no_sooner(tmp_path, cli):
    states = [live for _, live in line_by_line(cli, "success", tmp_path / "log")]
    working = [live for live in states if not live.summary]
    assert not any(live.finished for live in working)
    assert not any(live.failure_reason for live in states)
    assert states[-1].finished
    assert any(live.usage for live in working) == READERS[cli].live_usage
    assert any(live.cost_usd for live in working) == READERS[cli].live_cost


@pytest.mark.parametrize("cli", NAMES)
def test_a_lingering_cli_keeps_its_result_and_a_cut_stream_is_no_success(replay, tmp_path, cli):
    assert replay(cli, "success").conclude(None) == replay(cli, "success").conclude(0)
    assert replay(cli, "success").conclude(3).failure_reason == "agent_error"
    cut = tmp_path / "cut"
    cut.write_bytes(recording(cli, "success").partition(b"Wrote it.")[0])
    assert Stream(cli, cut, None).conclude(0).failure_reason == "agent_error"
    stopped = Stream(cli, cut, None).conclude(None)
    assert (stopped.failure_reason, stopped.finished, stopped.acted) == (None, False, True)


@pytest.mark.parametrize("cli", NAMES)
def test_a_limit_tells_when_it_lifts(replay, cli):
    live = replay(cli, "limit").live
    assert live.session_id
    if cli in ("opencode", "pi"):  # neither passes Retry-After on
        assert live.resets_at is None
    else:
        assert live.failure_reason == "rate_limited"
        assert live.resets_at == pytest.approx(RUNS[cli, "limit"]["written_at"] + 7200, abs=65)
    assert replay(cli, "429").live.resets_at is None


@pytest.mark.parametrize("cli", ["claude", "codex"])
def test_a_login_fails_after_one_refresh(tmp_path, cli):
    refused = [live for line, live in line_by_line(cli, "401", tmp_path / "log") if ":401," in line or " 401 " in line]
    assert [live.failure_reason for live in refused[:2]] == [None, "auth_failed"]


def test_a_result_with_background_work_to_come_is_not_final(tmp_path):
    states = line_by_line("claude", "background", tmp_path / "log")
    assert [live.finished for line, live in states if '"type":"result"' in line] == [False, True]


@pytest.mark.parametrize("cli", NAMES)
def test_transcript_and_raw(replay, cli):
    path = replay(cli, "success").path
    entries = [line for line in "".join(pages(cli, path)).splitlines() if not line.startswith(("output", "note", " "))]
    assert [entry.split()[0] for entry in entries] == ["call", "result", "call", "result", "agent"]
    assert "echo hello" in entries[0]
    assert entries[1] == "result hello"
    assert entries[2].endswith(": /demo/work/note.txt")
    assert entries[4] == "agent  Wrote it. 完成。"
    assert "".join(pages(cli, path, raw=True)) == path.read_text()
