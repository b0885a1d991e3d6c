"""Usage limits, failed logins and a dead network hold an account's work, and no other's."""

import shlex
import socket
import sqlite3
import time
from contextlib import closing

import pytest

from agents.recorded import recording
from agents.replaying import (
    FINE,
    GATE,
    emitting,
    ending,
    has_ended,
    hire,
    limited,
    open_gate,
    printing,
    process_of,
    replaying,
    spending,
)
from support.harness import until
from vivad.model.record import seconds_of
from vivad.policy.route import Hop, first_hop


def account(viva, name):
    return next(each for each in viva.call("account.list") if each["id"] == name)


def holds(viva):
    return [notice for notice in viva.call("status")["attention"] if notice["kind"] == "hold"]


def test_a_limit_holds_its_account_until_the_reset(viva):
    hire(viva, ann="claude", twin={"reader": "claude", "account": "ann"}, bob="claude")
    viva.call("config.set", key="continue_after_limit", value="off")
    reset = int(time.time()) + 3600
    assert ending(viva.finish(limited(reset), "ann")) == ("failed", "rate_limited")
    viva.restart()
    waiting = viva.run(FINE, "twin")
    assert "account ann is on hold after a usage limit" in waiting["waiting"]
    assert viva.finish(FINE, "bob")["success"]
    assert seconds_of(account(viva, "ann")["until"]) == reset
    assert len(holds(viva)) == 1
    assert "rate_limited" in viva.ctl("account", "list").stdout
    assert viva.refused("account.resume", id="nobody").code == "NOT_FOUND"

    assert viva.json("account", "resume", "twin") == {"id": "ann", "resumed": True}
    assert viva.wait(waiting)["success"]
    assert not holds(viva)
    assert len(viva.call("executions")) == 3  # the run that was cut off did not go on unasked


def test_a_limit_met_while_the_daemon_was_down_holds_before_the_queue_moves(viva):
    hire(viva, ann="claude")
    viva.call("config.set", key="max_running", value=2)
    cut_off = viva.run(GATE + "seq 200000\n" + limited(int(time.time()) + 3600), "ann")
    other, queued = viva.run(GATE), viva.run(FINE, "ann")
    processes = [process_of(viva, each) for each in (cut_off, other)]
    viva.kill()
    for answer in (cut_off, other):
        open_gate(viva, answer)
    until(lambda: all(has_ended(process) for process in processes))
    viva.start()
    assert ending(viva.wait(cut_off)) == ("failed", "rate_limited")
    until(lambda: "on hold" in str(viva.call("status")["queued"]))
    assert not viva.call("executions", task=queued["task_id"])


def test_back_off_grows_and_continuations_are_bounded(viva):
    hire(viva, ann="claude")
    viva.call("config.set", key="limit_backoff", value="0.2s")
    viva.call("config.set", key="max_continuations", value=2)
    task = viva.run('echo "session: $1"\n' + spending(1) + limited(), "ann", continue_after_limit=True)["task_id"]
    last = viva.wait(task)
    runs = viva.call("executions", task=task)[::-1]
    assert [run["continues"] for run in runs] == [None, runs[0]["id"], runs[1]["id"]]
    assert "session: one" in viva.output(last["id"])
    ends = {event["execution_id"]: seconds_of(event["data"]["until"]) for event in viva.events("account.held")}
    assert [ends[run["id"]] - seconds_of(run["finished_at"]) for run in runs] == pytest.approx(
        [0.2, 0.4, 0.8], abs=0.01
    )
    assert all(seconds_of(run["started_at"]) >= ends[run["continues"]] for run in runs[1:])
    assert any("max_continuations" in notice["text"] for notice in viva.call("status")["attention"])

    until(lambda: not holds(viva))
    scout, second = viva.run(GATE + FINE + "rm go\n" + GATE, "ann"), viva.run(FINE, "ann")
    assert "first trying" in second["waiting"]
    open_gate(viva, scout)
    assert viva.wait(second)["success"]  # as soon as the first has got through


@pytest.mark.parametrize("revoked", [False, True])
def test_handed_out_work_goes_on_after_its_asker_has_ended_while_the_grant_lasts(viva, revoked):
    hire(viva, ann="claude")
    viva.call("config.set", key="limit_backoff", value="0.1s")
    viva.call("config.set", key="continue_after_limit", value="on")
    script = f"{GATE}if [ -e tried ]; then\n{FINE}else touch tried\n{limited()}fi"
    lead = viva.finish(f"vivactl run {shlex.quote(script)} --to ann", allow=["create_task", "dispatch"])
    child, grant = viva.call("executions")[0], lead["authority"]["grant_id"]
    if revoked:
        viva.call("grant.revoke", id=grant)
    open_gate(viva, child)
    last = viva.wait(child["task_id"])
    assert (last["success"], last["request"]) == (not revoked, child["request"])
    assert viva.call("grant.show", id=grant)["runs_used"] == (1 if revoked else 2)


def test_a_run_that_is_stopped_while_a_limit_ends_it_does_not_go_on(viva):
    hire(viva, ann="claude")
    viva.call("config.set", key="stop_grace_seconds", value=600)
    refusal = limited(int(time.time()) + 3600).removesuffix("exit 1\n")
    viva.call("config.set", key="linger", value="0.1s")
    run = viva.run(f"trap '' TERM\n{refusal}{GATE}", "ann", continue_after_limit=True)
    until(lambda: viva.call("show", id=run["execution_id"])["status"] == "stopped")
    viva.call("config.set", key="stop_grace_seconds", value=0)
    assert viva.call("stop", id=run["task_id"])["failure_reason"] == "rate_limited"
    assert not viva.call("status")["queued"]


def test_a_failed_login_holds_until_it_changes(viva):
    key = viva.root / "key"
    key.write_text("stale-key-0001")
    hire(viva, ann={"reader": "codex", "secrets": {"API_KEY": {"file": str(key)}}})
    assert ending(viva.finish(replaying("codex", "401") + "exit 1", "ann")) == ("failed", "auth_failed")
    waiting = viva.run(replaying("codex", "success"), "ann")
    assert "until the login changes" in waiting["waiting"]
    viva.restart()
    assert account(viva, "ann")["reason"] == "auth_failed"
    key.write_text("fresh-key-0002")
    assert viva.wait(waiting)["success"]
    assert viva.events("account.resumed")[0]["data"]["why"] == "the login changed"

    late = viva.run(GATE + replaying("codex", "401") + "exit 1", "ann")
    key.write_text("newer-key-0003")
    open_gate(viva, late)
    assert viva.wait(late)["failure_reason"] == "auth_failed"
    assert viva.finish(replaying("codex", "success"), "ann")["success"]  # it was the key before that failed


def test_a_reset_that_is_always_near_does_not_burn_the_queue(viva):
    hire(viva, ann="codex")
    viva.call("config.set", key="continue_after_limit", value="off")
    refusal = emitting({"type": "turn.failed", "error": {"message": "Rate limit reached. Try again in 90ms."}})
    runs = [viva.finish(refusal, "ann") for _ in range(3)]
    ends = {event["execution_id"]: seconds_of(event["data"]["until"]) for event in viva.events("account.held")}
    assert [ends[run["id"]] - seconds_of(run["finished_at"]) for run in runs] == pytest.approx([0.25, 1, 4], abs=0.1)


def test_a_built_in_address_is_tested_after_sleep_and_always_once_a_run_has_used_it(stopped):
    # The daemon's wall clock runs ahead of its monotonic one by as many seconds as this file is long.
    slept = stopped.root / "slept"
    slept.touch()
    ahead = f"import os, time\nwall = time.time\ntime.time = lambda: wall() + os.path.getsize({str(slept)!r})\n"
    (stopped.root / "sitecustomize.py").write_text(ahead)
    stopped.env["PYTHONPATH"] = str(stopped.root)
    viva = stopped.start()
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        worker = {"name": "claude", "command": "/bin/sh", "args": ["{prompt_file}"], "prompt": "text", "folders": []}
        port = server.getsockname()[1]
        viva.catalog(workers=[worker | {"endpoint": f"http://127.0.0.1:{port}"}])
        viva.member("ann", engine="claude")
        assert viva.finish(FINE, "ann")["success"]
        slept.write_bytes(b"z" * 600)
        waiting = viva.run(FINE, "ann")
        assert "waiting for the network" in waiting["waiting"]
        server.listen()
        assert viva.wait(waiting)["success"]

        connected = viva.run(f"exec bash <<'BASH'\nexec 3<>/dev/tcp/127.0.0.1/{port}\n{FINE}{GATE}BASH", "ann")
        with closing(sqlite3.connect(viva.home / "vivad.db")) as database:
            until(lambda: database.execute("SELECT * FROM addresses").fetchall())
        open_gate(viva, connected)
        assert viva.wait(connected)["success"]
    waiting = viva.restart().run(FINE, "ann")
    assert "waiting for the network" in waiting["waiting"]
    viva.call("account.resume", id="claude")  # the owner knows better
    assert viva.wait(waiting)["success"] and viva.restart().finish(FINE, "ann")["success"]


def test_work_waits_for_its_service_or_proxy(viva):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        direct = {"reader": "claude", "endpoint": url}
        hire(viva, ann=direct, bob={"reader": "claude", "env": {"HTTPS_PROXY": url}}, cy=direct)
        waiting = [viva.run(FINE, member) for member in ("ann", "bob", "cy")]
        assert "waiting for the network: the service at 127.0.0.1" in waiting[0]["waiting"]
        assert "the proxy at 127.0.0.1" in waiting[1]["waiting"]
        assert viva.finish("true")["success"]
        assert viva.call("account.resume", id="cy")["resumed"]
        assert viva.wait(waiting[2])["success"]
        assert account(viva, "ann")["reason"] == "network_unreachable"
        server.listen()
        assert all(viva.wait(answer)["success"] for answer in waiting)


def test_a_run_that_could_not_connect_is_tried_again_only_if_it_did_nothing(viva):
    hire(viva, ann="pi")
    viva.call("config.set", key="continue_after_limit", value="off")
    viva.call("config.set", key="limit_backoff", value="0.1s")
    viva.call("config.set", key="max_continuations", value=0)  # waiting for the network is no continuation
    offline, fine = replaying("pi", "offline"), replaying("pi", "success")
    again = viva.wait(viva.run(f"if [ -e tried ]; then\n{fine}else touch tried\n{offline}fi", "ann")["task_id"])
    assert again["success"]
    assert ending(viva.call("show", id=again["continues"])) == ("completed", "network_unreachable")
    midway = viva.wait(viva.run(fine + offline, "ann")["task_id"])
    assert (midway["failure_reason"], midway["continues"]) == ("network_unreachable", None)


def test_the_first_hop():
    proxied = {"https_proxy": "socks5://me:pw@proxy.test", "NO_PROXY": ".corp.test"}
    assert first_hop("https://api.test/v1", {}) == Hop("service", "api.test", 443)
    assert first_hop("https://api.test", proxied) == first_hop(None, proxied) == Hop("proxy", "proxy.test", 1080)
    assert first_hop("https://llm.corp.test:8443", proxied) == Hop("service", "llm.corp.test", 8443)
    assert first_hop("http://[::1]:8080", {"ALL_PROXY": "proxy.test:1"}) == Hop("service", "::1", 8080)
    assert first_hop(None, {}) is first_hop("http://api.test:port", {}) is None


def test_a_session_that_gemini_did_not_keep_is_not_offered(viva):
    hire(viva, ann="gemini")
    assert viva.finish(replaying("gemini", "success"), "ann")["session_id"]
    midway = printing(recording("gemini", "success").rpartition(b'{"type":"result"')[0])
    sessions = [viva.finish(f"{midway}exit {code}", "ann")["session_id"] for code in (137, 143)]
    assert sessions[0] and not sessions[1]  # only KILL gives it no time to take its turn back
    assert viva.finish(replaying("gemini", "limit"), "ann")["session_id"] is None


def test_waiting_for_a_request_follows_it_past_a_limit(viva):
    hire(viva, ann="claude")
    viva.call("config.set", key="limit_backoff", value="0.1s")
    script = f"if [ -e tried ]; then\n{FINE}else touch tried\n{limited()}fi"
    last = viva.json("run", script, "--to", "ann", "--no-repo", "--continue-after-limit", "--wait")
    assert last["success"] and last["execution_id"] == last["id"]
    assert viva.json("wait", last["continues"], code=1)["failure_reason"] == "rate_limited"


def test_work_that_is_ended_with_its_coordinator_does_not_go_on(viva):
    hire(viva, ann="claude")
    viva.call("config.set", key="continue_after_limit", value="on")
    viva.call("config.set", key="linger", value="10m")
    script = limited(int(time.time()) + 3600).removesuffix("exit 1\n") + "touch told\n" + GATE
    lead = viva.run(f"vivactl run {shlex.quote(script)} --to ann\n{GATE}", allow=["create_task", "dispatch"])
    until(lambda: list(viva.home.glob("scratch/*/told")) and len(viva.call("executions")) == 2)
    child = viva.call("executions")[0]
    viva.call("config.set", key="stall", value="0.1s")
    assert ending(viva.wait(lead)) == ("stopped", "stalled")
    assert ending(viva.wait(child["id"]))[0] == "stopped"
    assert not viva.call("status")["queued"]
