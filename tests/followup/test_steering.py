"""What the owner says to a run that is still at work."""

import pytest

from agents.recorded import result, says
from agents.replaying import FINE, GATE, HANG, emitting, hire, open_gate
from support.harness import git, until
from support.knowledge import Inside
from vivactl.client import Refusal
from workbench.terminal import tmux_at


def test_follow_ups_wait_for_the_run_and_outlast_the_daemon(viva):
    first = viva.run(GATE + "echo one >>said; exit 1")
    assert viva.refused("continue", id=first["task_id"]).code == "CONFLICT"
    queued = viva.call("continue", id=first["task_id"], text="echo two >>said")
    assert first["execution_id"] in queued["waiting"]
    assert viva.call("continue", id=first["task_id"], text="echo three >>said")["dispatch_id"] == queued["dispatch_id"]
    viva.restart()
    open_gate(viva, first)
    last = viva.wait(first["task_id"])
    assert last["success"] and last["continues"] == first["execution_id"] and not viva.call("status")["attention"]
    assert (viva.home / "scratch" / first["task_id"] / "said").read_text().split() == ["one", "two", "three"]


def test_stopping_a_run_cancels_its_follow_up(viva):
    first = viva.run(HANG)
    queued = viva.call("continue", id=first["task_id"], text="true")
    assert viva.call("stop", id=first["execution_id"])["cancelled"] == [queued["dispatch_id"]]


def test_now_interrupts_and_resumes_and_fresh_leaves_the_session(viva):
    hire(viva, ann="claude")
    began = {"type": "system", "subtype": "init", "session_id": "one"}
    first = viva.run(emitting(began, says("Working")) + HANG, "ann")
    until(lambda: "Working" in viva.output(first["execution_id"]))
    second = viva.json(
        "continue", first["task_id"], emitting(says("Done."), result(session_id="one")), "--now", "--wait"
    )
    assert second["success"] and second["resumed"] and viva.wait(first["execution_id"])["status"] == "stopped"
    third = viva.wait(viva.call("continue", id=first["task_id"], text=FINE, fresh=True))
    assert third["success"] and not third["resumed"] and third["continues"] == second["id"]


def test_an_idle_interactive_agent_takes_an_answer_has_the_owners_commands_and_blocks_no_delivery(viva, repo):
    for name in ("prompts/mine.md", "extensions/mine.js"):
        (path := viva.owner_home / ".pi/agent" / name).parent.mkdir(parents=True)
        path.write_text("the owner's\n")
    script = """vivactl ask 'Which colour?'; read -r colour; echo "$colour" >colour
        cat "$PI_CODING_AGENT_DIR"/*/mine.* >seen; git add .; git commit -qm Paint; echo painted; read -r _"""
    viva.program("pi", script)
    viva.member("ada", engine="pi")
    run = viva.run("Paint it", "ada", repo, interactive=True, check="test -s colour")
    until(lambda: viva.call("status")["attention"])
    assert viva.call("continue", id=run["task_id"], text="绿色\x1b")["execution_id"] == run["execution_id"]
    assert not viva.call("status")["attention"]

    def tmux(*words):
        return tmux_at(viva.home / "terminals/tmux.sock", *words)

    until(lambda: "painted" in tmux("capture-pane", "-p"))
    until(lambda: viva.ctl("deliver", run["task_id"], "--merge", code=None).returncode == 0)
    assert (git(repo, "show", "main:colour"), git(repo, "show", "main:seen")) == ("绿色", "the owner's")
    ended = viva.wait(run["execution_id"])
    assert ended["success"] and ended["check"]["passed"]


def test_a_member_can_neither_interrupt_nor_queue_behind_a_live_run(viva):
    run = Inside(viva, viva.run(HANG, allow=["dispatch"])["execution_id"])
    for more, code in (({"now": True}, "FORBIDDEN"), ({}, "CONFLICT")):
        with pytest.raises(Refusal) as caught:
            run.call("continue", id=run.id, text="true", **more)
        assert caught.value.code == code
    run.client.close()


def test_what_was_left_unfinished_goes_once_a_later_run_has_done_the_work(viva, repo):
    task = viva.finish("vivactl unfinished docs", repo=repo)["task_id"]

    def left_after(prompt, **options):
        viva.wait(viva.call("dispatch", task=task, to="dev", prompt=prompt, **options))
        return viva.call("task.show", id=task)["unfinished"]

    assert left_after("true", mode="read_only") == left_after("touch a; exit 1") == ["docs"]
    assert left_after("touch b; vivactl unfinished tests") == ["tests"]
