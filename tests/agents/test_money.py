"""Costs and their limits, through the real daemon."""

import pytest

from agents.replaying import HANG, PRICES, emitting, ending, hire, replaying, spending
from support.harness import until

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
    assert "an estimated ~$1.02 for 4 runs, and 1 without a price" in viva.ctl("spending", "--since", "1d").stdout
    viva.call("config.set", key="daily_max_cost", value="none")
    assert viva.wait(waiting)["success"]
    assert "spending" not in [notice["id"] for notice in viva.call("status")["attention"]]
