import socket

import pytest


def test_why_gives_the_cause_and_the_next_step(viva):
    def why(id):
        answer = viva.call("why", id=id)
        return "\n".join([answer["why"], *answer["details"], *answer["next"]])

    failed = viva.finish("echo no such table; exit 3")
    said = viva.ctl("why", failed["task_id"]).stdout
    assert "exit code 3" in said and "no such table" in said and f"vivactl logs {failed['id']}" in said
    blocked = viva.run("true", after=[failed["task_id"]])["task_id"]
    assert f"that stands: vivactl why {failed['task_id']}" in why(blocked)
    assert why(viva.call("queue.list")[0]["id"]) == why(blocked)
    viva.call("task.close", id=blocked)
    later = viva.wait(viva.call("continue", id=failed["id"], text="kill -9 $$"))
    assert f"vivactl why {later['id']}" in why(failed["id"]) and "continue" not in why(failed["id"])
    viva.call("task.close", id=failed["task_id"])
    assert "SIGKILL" in why(later["id"]) and "reopen" in why(later["id"]) and "continue" not in why(later["id"])
    checked = viva.finish("true", check="echo 2 tests fail; false")
    assert "Its check failed" in why(checked["id"]) and "2 tests fail" in why(checked["id"])
    running = viva.run("sleep 600")["execution_id"]
    assert "is running" in why(running)
    viva.call("stop", id=running)
    assert "stopped by you" in why(viva.wait(running)["id"])
    assert "vivactl dispatch" in why(viva.call("task.add", text="Later", no_repo=True)["id"])

    viva.call("queue.pause")
    viva.call("schedule.add", name="t", text="true", to="dev", no_repo=True, cron="@yearly")
    assert "fires next" in why("t") and "queue is paused" in why("t")
    task = viva.call("schedule.run", id="t")["task_id"]
    assert "vivactl queue resume" in why(task) and "vivactl queue resume" in why("t")
    skipped = viva.call("schedule.run", id="t")
    assert f"skipped: the last firing, task {task}, is still queued" in why(skipped["id"])
    viva.call("queue.resume")
    viva.wait(task)
    assert "it changed nothing" in why(task) and not viva.call("why", id=task)["next"]
    viva.call("schedule.pause", id="t")
    assert "vivactl schedule resume" in why("t")
    removed = viva.call("schedule.remove", id="t")["id"]
    assert "was removed" in why("t") and "was skipped" in why("t") and why(removed) == why("t")
    assert viva.refused("why", id="zzz").code == "NOT_FOUND"


def test_neither_a_review_nor_another_variant_speaks_for_a_task(viva, repo):
    failed = viva.finish("touch half; exit 3", repo=repo)
    assert viva.wait(viva.call("dispatch", task=failed["task_id"], to="dev", mode="read_only", prompt="true"))[
        "success"
    ]
    answer = viva.call("why", id=failed["task_id"])
    assert "exit code 3" in answer["why"] and f"vivactl continue {failed['id']}" in str(answer["next"])

    script = "touch new; git branch --show-current | grep dev-2"
    task = viva.call("run.variants", text=script, to="dev,dev", repo=[str(repo)])[0]["task_id"]
    viva.wait(task)
    answer = viva.call("why", id=task)
    assert answer["next"] == [f"vivactl variants compare {task}"]
    assert "dev: failed" in str(answer["details"]) and "dev-2: completed" in str(answer["details"])
    for name, words in (("dev", "exit code 1"), ("dev-2", "It succeeded")):
        viva.call("variants.pick", id=task, variant=name)
        answer = viva.call("why", id=task)
        assert words in answer["why"]
        assert viva.call("diff", id=answer["next"][-1].split()[-1])[0]["variant"] == name


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server.getsockname()[1]


def test_work_behind_a_failed_login_is_not_told_to_wait(viva, port):
    refusal = '{"type": "result", "subtype": "success", "is_error": true, "api_error_status": 401, "result": "No"}'
    viva.program("claude", f"echo '{refusal}'; exit 1")
    viva.catalog(engines=[{"id": "claude", "env": {"ANTHROPIC_BASE_URL": f"http://127.0.0.1:{port}"}}])
    viva.member("ann", engine="claude")
    assert viva.finish("Work", to="ann")["failure_reason"] == "auth_failed"
    (step,) = viva.call("why", id=viva.run("More", to="ann")["task_id"])["next"]
    assert step.startswith("Log in to its CLI again, or: vivactl account resume claude")
