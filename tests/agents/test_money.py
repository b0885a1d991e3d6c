"""Costs and their limits, through the real daemon."""

import signal
import time

import pytest

from agents.recorded import result
from agents.replaying import GATE, HANG, PRICES, emitting, ending, hire, open_gate, replaying, spending
from support.harness import until
from support.puppet import IDLE, Puppet
from vivad.model.record import seconds_of

PRICED = {"reader": "claude", "prices": PRICES}
PRICED_CODEX = {"reader": "codex", "prices": PRICES}


def test_a_runs_limit(viva):
    hire(viva, ann=PRICED, bob=PRICED_CODEX, cy="codex", di="pi")
    live = viva.finish(spending(600) * 2 + HANG, "ann", max_cost=1)
    assert (ending(live), live["cost_usd"]) == (("stopped", "over_budget"), 1.2)
    assert live["accounting"].items() >= {"enforced": "live", "limit_usd": 1, "estimate": True}.items()

    late = viva.finish(replaying("codex", "success"), "bob", max_cost=0.1)
    assert (late["success"], late["cost_usd"]) == (True, 0.24)
    assert late["accounting"].items() >= {"enforced": "between_runs", "exceeded": True}.items()

    refusal = viva.refused("run", text="true", to="cy", no_repo=True, max_cost=1)
    assert "engine cy cannot be priced" in refusal.message
    message = {"role": "assistant", "usage": {"input": 9, "cost": {"total": 0}}}
    no_price = viva.finish(emitting({"type": "message_end", "message": message}) + HANG, "di", max_cost=1)
    assert ending(no_price) == ("stopped", "over_budget")
    assert "no price" in no_price["detail"]
    assert viva.finish("true", max_cost=0.01)["success"]


def test_concurrent_runs_share_a_grants_limit(viva):
    hire(viva, ann=PRICED)
    task = viva.call("task.add", text="Spend", no_repo=True)["id"]
    grant = viva.call("grant.issue", to="ann", task=task, actions=["dispatch"], mode="write", max_cost=1)
    first = viva.call("dispatch", task=task, to="ann", prompt=spending(600) + HANG)
    until(lambda: viva.call("spending")["today_usd"] == 0.6)
    second = viva.wait(viva.call("dispatch", task=task, to="ann", prompt=spending(600) + HANG))
    assert (second["authority"]["grant_id"], second["accounting"]["limit_usd"]) == (grant["id"], 0.4)
    assert ending(second) == ("stopped", "over_budget")
    viva.call("stop", id=first["execution_id"])
    assert "used up" in viva.refused("dispatch", task=task, to="ann").message


def test_the_daily_cap_and_totals(viva):
    hire(viva, ann=PRICED, bob=PRICED_CODEX, cy="codex")
    resumable = f'if [ -n "$1" ]; then\n{replaying("codex", "resume")}else\n{replaying("codex", "success")}fi'
    first = viva.finish(resumable, "bob")
    resumed = viva.wait(viva.call("continue", id=first["id"]))
    assert (first["cost_usd"], resumed["cost_usd"]) == (0.24, 0.08)  # its stream tells the session's 0.32
    assert viva.finish(replaying("codex", "success"), "cy")["cost_usd"] is None

    assert "cy" in viva.ctl("config", "set", "daily_max_cost", "1").stdout
    assert "cannot be priced" in viva.refused("run", text="true", to="cy", no_repo=True).message
    assert ending(viva.finish(spending(700) + HANG, "ann")) == ("stopped", "over_budget")
    viva.restart()
    waiting = viva.run(resumable, "bob")
    assert "daily cost limit" in waiting["waiting"]
    assert viva.finish("true")["success"]
    assert viva.call("status")["attention"][0]["id"] == "spending"

    spent = viva.json("spending")
    assert (spent["runs"], spent["unpriced_runs"], spent["cost_usd"]) == (5, 1, pytest.approx(1.02))
    printed = viva.ctl("spending", "--since", "1d").stdout
    assert "an estimated ~$1.02 for 4 runs, and 1 without a price" in printed
    assert ["cy", "1", "-", "1"] in map(str.split, printed.splitlines())
    viva.call("config.set", key="daily_max_cost", value="none")
    assert viva.wait(waiting)["success"]
    assert "spending" not in [notice["id"] for notice in viva.call("status")["attention"]]


def test_claude_without_prices_goes_by_what_it_charged_before(viva):
    hire(viva, ann="claude")
    viva.call("config.set", key="daily_max_cost", value=1.1)
    assert viva.finish(emitting(result(total_cost_usd=0.1, usage={"input_tokens": 100})), "ann")["cost_usd"] == 0.1
    first = viva.run(GATE + spending(600) + HANG, "ann")
    second = viva.run(GATE + spending(600) + HANG, "ann")  # each was told that it may spend the whole dollar
    open_gate(viva, first)
    until(lambda: viva.call("spending")["today_usd"] == 0.7)
    open_gate(viva, second)
    assert ending(viva.wait(second)) == ("stopped", "over_budget")
    viva.call("stop", id=first["execution_id"])
    assert viva.wait(first)["cost_usd"] == viva.wait(second)["cost_usd"] == 0.6

    viva.call("config.set", key="daily_max_cost", value="none")
    alone = viva.run(spending(600) + GATE + emitting(result(total_cost_usd=0.2)), "ann", max_cost=0.5)
    until(lambda: viva.call("spending")["today_usd"] == 1.9)
    open_gate(viva, alone)
    assert (viva.wait(alone)["success"], viva.wait(alone)["cost_usd"]) == (True, 0.2)  # its own figures prevail


def test_claude_goes_alone_under_the_daily_cap_until_it_has_a_price(viva):
    hire(viva, ann="claude", bob=PRICED, cy="claude")
    viva.call("config.set", key="daily_max_cost", value=10)
    shares = [viva.run(HANG, "cy", max_cost=4) for _ in range(3)]
    assert [bool(each["execution_id"]) for each in shares] == [True, True, False]
    for each in reversed(shares):
        viva.call("stop", id=each["task_id"])
    until(lambda: viva.call("wait", all=True)["done"])

    bill = emitting(result(total_cost_usd=1.5, usage={"input_tokens": 1000, "output_tokens": 100}))
    first = viva.run(GATE + bill, "ann")
    others = [viva.run(spending(1000) + HANG, member) for member in ("ann", "ann", "bob")]
    assert all("goes alone" in each["waiting"] for each in others) and viva.finish("true")["success"]
    open_gate(viva, first)
    until(lambda: viva.call("spending")["today_usd"] == 5.5)  # all at once, and with the output that is still untold


def test_the_daily_cap_lifts_at_midnight(stopped):
    # The daemon takes its time zone from this file, which puts midnight a few seconds ahead once it is written.
    zone = stopped.root / "zone"
    source = f"""import os, signal, time
def rezone(*_):
    os.environ["TZ"] = open({str(zone)!r}).read()
    time.tzset()
signal.signal(signal.SIGUSR2, rezone)
"""
    (stopped.root / "sitecustomize.py").write_text(source)
    stopped.env["PYTHONPATH"] = str(stopped.root)
    viva = stopped.start()
    hire(viva, bob=PRICED_CODEX)
    assert viva.finish(replaying("codex", "success"), "bob")["cost_usd"] == 0.24
    midnight = int(time.time()) + 3
    zone.write_text(time.strftime("AAA%H:%M:%S", time.gmtime(midnight)))
    viva.process.send_signal(signal.SIGUSR2)
    viva.call("config.set", key="daily_max_cost", value=0.2)
    after = viva.finish(replaying("codex", "success"), "bob")
    assert seconds_of(after["started_at"]) >= midnight
    assert (after["success"], viva.call("spending")["today_usd"]) == (True, 0.24)


def test_runs_that_tell_their_cost_late_do_not_spend_the_same_money(viva):
    hire(viva, ann="claude")
    boss = Puppet(viva, viva.run(IDLE, allow=["create_task", "dispatch"], max_cost=10))
    share, rest, late = (boss.call("run", text=HANG, to="ann", max_cost=usd) for usd in (4, None, 3))
    limits = [viva.call("show", id=each["execution_id"])["accounting"]["limit_usd"] for each in (share, rest)]
    assert (limits, "hold its grant's money" in late["waiting"]) == ([4, 6], True)
    viva.call("stop", id=rest["execution_id"])
    until(lambda: viva.call("executions", task=late["task_id"]))


def test_a_run_that_ends_unpriced_is_not_free(viva):
    hire(viva, ann="claude")
    viva.call("config.set", key="daily_max_cost", value=2)
    runs = [viva.finish(spending(100_000), "ann") for _ in range(2)]
    assert [(run["cost_usd"], run["accounting"]["presumed_usd"]) for run in runs] == [(None, 1.5), (None, 0.5)]
    assert "daily cost limit" in viva.run("true", "ann")["waiting"]
