"""No run hangs, through the real daemon."""

import os
import sqlite3
import time
from contextlib import closing

from agents.recorded import recording, says
from agents.replaying import (
    FINE,
    GATE,
    HANG,
    emitting,
    ending,
    has_ended,
    hire,
    open_gate,
    printing,
    process_of,
    replaying,
)
from support.harness import until
from vivad.model.record import seconds_of

CHATTER = "while :; do echo busy; sleep 0.05; done"
# What a run must not be ended for can only be shown against the clock. A slow machine gets longer limits.
LIMITS = (1, 4, 20)


def test_every_way_of_hanging_is_ended(viva):
    hire(viva, ann="claude", bob="claude", cy="opencode", di="qwen", ed="pi", flo="claude")
    assert ending(viva.finish(replaying("pi", "404"), "ed")) == ("completed", "model_unavailable")
    for key, value in {"max_running": 20, "linger": "0.3s", "limit_wait": "0.5s"}.items():
        viva.call("config.set", key=key, value=value)
    early, _, late = recording("claude", "background").partition(b'{"type":"system","subtype":"task_updated"')
    background = viva.run(printing(early) + GATE + printing(_ + late), "ann")
    runs = [
        (viva.run(CHATTER, timeout="0.5s"), ("stopped", "timeout")),
        (viva.run("echo once\n" + HANG, stall="0.5s"), ("stopped", "stalled")),
        (viva.run(GATE + replaying("claude", "401") + HANG, "bob"), ("stopped", "auth_failed")),
        (viva.run(replaying("opencode", "limit") + HANG, "cy"), ("stopped", "rate_limited")),
        (viva.run(replaying("qwen", "limit") + HANG, "di"), ("stopped", "rate_limited")),
        (viva.run(replaying("claude", "404") + HANG, "flo"), ("stopped", "model_unavailable")),
    ]
    open_gate(viva, runs[2][0])

    lingered = viva.finish(replaying("claude", "success") + HANG, "ann", check="true")
    assert (ending(lingered), lingered["success"]) == (("stopped", None), True)
    assert (lingered["summary"], lingered["check"]["passed"]) == ("Wrote it. 完成。", True)
    assert [ending(viva.wait(answer)) for answer, _ in runs] == [expected for _, expected in runs]
    chatty = (viva.finish(CHATTER, stall=f"{limit}s", timeout=f"{limit + 1}s") for limit in LIMITS)
    assert ("stopped", "timeout") in map(ending, chatty)

    assert viva.call("show", id=background["execution_id"])["status"] == "running"  # long after its early result
    open_gate(viva, background)
    assert viva.wait(background)["success"]


def test_a_dev_server_that_outlasts_the_answer_is_ended_and_the_work_checked(viva):
    hire(viva, ann="claude")
    viva.call("config.set", key="background_wait", value="0.3s")
    early = recording("claude", "background").partition(b'{"type":"system","subtype":"task_updated"')[0]
    agent = viva.run(printing(early.replace(b"local_bash", b"local_agent")) + HANG, "ann", stall="2s")
    run = viva.finish(printing(early) + HANG, "ann", check="true")
    assert run["success"] and run["check"]["passed"] and "in the background" in viva.ctl("report").stdout
    assert ending(viva.wait(agent)) == ("stopped", "stalled")  # a helper of its own is waited for


def test_limits_and_outcomes_hold_across_a_restart_and_sleep_is_excused(viva):
    hire(viva, ann="claude")
    viva.call("config.set", key="max_running", value=9)
    viva.call("config.set", key="linger", value="0.2s")
    slow, silent = viva.run(CHATTER, timeout="1h"), viva.run("echo once\n" + HANG)
    slept, done = viva.run("echo once\n" + GATE), viva.run(GATE + FINE + HANG, "ann")
    denied = viva.run(GATE + replaying("claude", "denied"), "ann")
    until(lambda: viva.output(silent["execution_id"]) and viva.output(slept["execution_id"]))
    ending_unseen = process_of(viva, denied)
    viva.kill()
    for answer in (done, denied):
        open_gate(viva, answer)
    until(lambda: '"result"' in viva.output(done["execution_id"]) and has_ended(ending_unseen))

    earlier = "UPDATE executions SET started_at = strftime('%Y-%m-%dT%H:%M:%f+00:00', started_at, '-2 hours')"
    with closing(sqlite3.connect(viva.home / "vivad.db")) as database, database:
        database.execute(earlier)
        database.execute("UPDATE executions SET clock_skew = clock_skew - 7200 WHERE id = ?", [slept["execution_id"]])
    for answer in (silent, slept, done):
        os.utime(viva.home / "runs" / answer["execution_id"] / "output.log", (time.time() - 7200,) * 2)
    viva.start()

    assert ending(viva.wait(slow)) == ("stopped", "timeout")
    assert ending(viva.wait(silent)) == ("stopped", "stalled")
    assert viva.wait(done)["success"]
    unseen = viva.wait(denied)
    assert (unseen["status"], unseen["attention"], unseen["summary"]) == ("completed", ["permission_denied"], "Done.")
    assert unseen["cost_usd"] > 0
    open_gate(viva, slept)
    assert viva.wait(slept)["success"]


def test_waiting_for_others_is_no_stall_and_a_member_cannot_raise_the_timeout(viva):
    viva.member("aide")
    script = """vivactl run true --to aide --timeout 5h; echo "exit $?"
        vivactl run 'sleep {}' --to aide --wait >/dev/null"""
    for limit in LIMITS:
        boss = viva.finish(script.format(2 * limit + 1), allow=["dispatch", "create_task"], stall=f"{2 * limit}s")
        if boss["success"]:
            break
    assert boss["success"], boss
    assert "a member may give a run 4h at most" in boss["summary"]
    assert boss["summary"].endswith("exit 4")


def test_retrying_is_ended_but_a_long_answer_after_a_retry_is_not(viva):
    hire(viva, ann="claude", bob="claude", cy="claude", di="codex", ed="opencode")
    for key, value in {"max_running": 20, "limit_wait": "0.5s"}.items():
        viva.call("config.set", key=key, value=value)

    def retry(status):
        return emitting({"type": "system", "subtype": "api_retry", "error_status": status, "retry_delay_ms": 50})

    def always(script):
        return f"while :; do sleep 0.1\n{script}done"

    step = recording("opencode", "success").splitlines(keepends=True)[0]
    patient = [
        viva.run(retry(429) + GATE + FINE, "ann"),
        viva.run(printing(recording("opencode", "limit") + step) + GATE + replaying("opencode", "success"), "ed"),
        viva.run(emitting(says("Half done.")) + f"until [ -e go ]; do sleep 0.1\n{retry(None)}done\n" + FINE, "ann"),
    ]
    refused = viva.run(always(retry(429)), "bob")
    offline = viva.run(always(retry(None)), "cy")
    silent = viva.run(emitting({"type": "error", "message": "Reconnecting... (last status: 429)"}) + HANG, "di")
    assert ending(viva.wait(refused)) == ending(viva.wait(silent)) == ("stopped", "rate_limited")
    assert ending(viva.wait(offline)) == ("stopped", "network_unreachable")
    again = [queued["task_id"] for queued in viva.call("status")["queued"]]
    assert sorted(again) == sorted(each["task_id"] for each in (refused, offline, silent))

    def lasts(limit):
        viva.call("config.set", key="linger", value=f"{limit}s")
        turns = viva.finish(always(FINE), "ann", timeout=f"{limit + 1}s")
        return seconds_of(turns["finished_at"]) - seconds_of(turns["started_at"]) >= limit + 1

    assert any(map(lasts, LIMITS))  # each result gives it time afresh, up to its timeout
    for answer in patient:
        open_gate(viva, answer)
        assert viva.wait(answer)["success"]
