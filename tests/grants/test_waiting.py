"""What a wait tells, and what it costs a coordinator."""

import json
from concurrent.futures import ThreadPoolExecutor

from support.harness import until
from support.puppet import IDLE, Puppet

SPLIT = ["create_task", "dispatch"]


def test_a_wait_reports_on_the_work_that_was_asked_for(viva, repo):
    viva.call("queue.pause")
    script = 'vivactl dispatch --task "$VIVA_TASK" --to dev --prompt true --wait; exit 7'
    with ThreadPoolExecutor() as pool:
        own = pool.submit(viva.json, "run", script, "--to", "dev", "--no-repo", "--allow", "dispatch", "--wait", code=1)
        until(lambda: viva.call("queue.list"))
        broken = viva.run("true", repo=repo, base="nosuch")
        since = viva.call("wait", all=True, seconds=0)["since"]
        viva.call("queue.resume")
        assert own.result()["exit_code"] == 7
    tally = viva.call("wait", all=True, since=since)
    assert [each["task_id"] for each in tally["did_not_run"]] == [broken["task_id"]]

    lines = "\n".join(map(json.dumps, [{"text": "true", "base": "nosuch"}, {"text": "true"}]))
    answers = viva.json("run", "--batch", "-", "--to", "dev", "--repo", repo, "--wait", input=lines, code=1)
    assert [each["success"] for each in answers] == [False, True]

    writer = viva.run(IDLE, repo=repo)
    viva.call("dispatch", task=writer["task_id"], to="dev")
    viva.call("stop", id=writer["task_id"])
    assert viva.wait(writer["task_id"])["status"] == "stopped"


def test_a_coordinator_hears_of_dead_ends_and_is_not_charged_for_a_restart(viva, repo):
    boss = Puppet(viva, viva.run(IDLE, repo=repo, allow=[*SPLIT, "stop"]))
    first = boss.call("run", text=IDLE, to="dev")
    second = boss.call("run", text="true", to="dev", after=[first["task_id"]])
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(boss.refused, "wait", all=True)
        viva.call("stop", id=first["task_id"])
        assert "never end" in waiting.result().message
    boss.call("stop", id=second["task_id"])
    assert boss.call("wait", all=True)["did_not_run"][0]["task_id"] == second["task_id"]

    viva.call("config.set", key="max_running", value=2)
    waiter = viva.call("dispatch", task=boss.task, to="dev", mode="read_only", prompt=f"vivactl wait {boss.id}")
    assert viva.wait(viva.run("true"))["success"]  # in the slot that the waiter gives up
    assert viva.restart().call("show", id=waiter["execution_id"])["waited"] > 0


def test_a_lent_slot_goes_to_the_work_that_was_handed_out(viva):
    viva.call("config.set", key="max_running", value=1)
    boss = Puppet(viva, viva.run(IDLE, allow=SPLIT, priority=5))
    viva.run(IDLE, allow=SPLIT, priority=5)
    assert boss.call("run", text=IDLE, to="dev")["execution_id"]
    assert len(viva.call("queue.list")) == 1


def test_a_member_can_neither_borrow_a_wider_grant_nor_bury_a_question(viva):
    viva.member("lead", "coordinator")
    boss = Puppet(viva, viva.run(IDLE, "lead", allow=["dispatch", "delegate"]))
    child = Puppet(viva, boss.call("dispatch", task=boss.task, to="dev", allow=["dispatch"], allow_mode="read_only"))
    borrowed = Puppet(viva, child.call("dispatch", task=boss.task, to="lead"))
    assert "holds no grant" in borrowed.forbidden("dispatch", task=boss.task, to="dev", mode="write")
    child.call("ask", text="May I?")
    boss.call("dispatch", task=boss.task, to="dev", prompt="true")
    assert [each["id"] for each in viva.call("status")["attention"]] == [child.id]


def test_a_continuation_takes_over_the_work_that_was_handed_out(viva):
    first = Puppet(viva, viva.run(IDLE, allow=SPLIT))
    child = first.call("run", text=IDLE, to="dev")["execution_id"]
    first.forbidden("run", text="true", to="dev", not_before="in 300d")
    viva.call("stop", id=first.id, keep_children=True)
    second = Puppet(viva, viva.call("continue", id=first.id))
    assert second.call("wait", all=True, seconds=0)["done"] is False
    assert set(viva.call("stop", id=second.id)["stopped"]) == {second.id, child}
