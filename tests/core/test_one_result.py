"""Every command gives the same answer about a task."""

from support.harness import git

COMMIT = "echo 1 > a; git add .; git commit -qm Work"


def answers(viva, repo, task):
    after = viva.run("true", repo=repo, after=[task])
    report = viva.call("report")
    found = {
        "show": viva.call("task.show", id=task)["result"]["state"],
        "wait": viva.ctl("wait", task, code=None).returncode,
        "why": viva.call("why", id=task)["details"][-1],
        "report": [part for part in ("ready", "failed", "done") if task in [each["id"] for each in report[part]]],
        "after": "did not succeed" not in (after["waiting"] or ""),
        "board": next(it["state"] for it in viva.call("workbench.board")["places"] if it.get("task_id") == task),
    }
    viva.call("stop", id=after["task_id"])
    return found


def review(viva, run, script):
    viva.wait(viva.call("dispatch", task=run["task_id"], to="dev", mode="read_only", prompt=script))
    return run["task_id"]


def test_a_review_does_not_make_up_for_a_failure(viva, repo):
    task = review(viva, viva.finish(f"{COMMIT}; false", repo=repo), "true")
    assert viva.call("status")["recent"][0]["task_state"] == "failed"
    assert answers(viva, repo, task) == {
        "show": "failed",
        "wait": 1,
        "why": "The task's result: failed.",
        "report": ["failed"],
        "after": False,
        "board": "failed",
    }
    assert "no success" in viva.ctl("deliver", task, "--merge", code=1).stderr


def test_a_crashed_review_does_not_fail_the_work(viva, repo):
    task = review(viva, viva.finish(COMMIT, repo=repo), "false")
    assert viva.call("status")["recent"][0]["task_state"] == "ready"
    assert answers(viva, repo, task) == {
        "show": "ready",
        "wait": 0,
        "why": "The task's result: ready.",
        "report": ["ready"],
        "after": True,
        "board": "ready",
    }
    git(repo, "merge", f"viva/{task}/work")
    assert answers(viva, repo, task).items() >= {"show": "merged", "wait": 0, "board": "merged"}.items()


def test_a_batch_with_too_few_line_numbers_queues_nothing(viva):
    runs = [{"text": "true", "to": "dev", "no_repo": True}] * 3
    assert viva.refused("run.batch", runs=runs, lines=[1]).code == "INVALID"
    assert viva.call("task.list") == []
