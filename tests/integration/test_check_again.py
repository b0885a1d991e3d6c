"""`vivactl check`."""

from pathlib import Path

import pytest

from support.harness import git, until

WORK = "echo new > new; git add new; git commit -qm Work"


@pytest.fixture
def notes(tmp_path):
    (tmp_path / "notes").mkdir()
    return tmp_path / "notes"


def state(viva, task):
    return viva.call("task.show", id=task)["result"]["state"]


def test_a_pass_mends_a_failed_check_and_a_failure_fails_the_task(viva, repo, notes):
    run = viva.finish(WORK, repo=repo, check=f"echo $$ > litter; cat {notes}/up", allow_write=[str(notes)])
    task = run["task_id"]
    commit = viva.call("task.show", id=task)["result"]["commit"]
    later = viva.run("test -f new", repo=repo, after=[task])
    assert "No such file" in viva.ctl("check", task, code=1).stdout
    (notes / "up").touch()
    checked = viva.json("check", task)
    assert (checked["passed"], checked["commit"], checked["result"]["state"]) == (True, commit, "ready")
    assert viva.wait(later)["success"]
    assert viva.call("wait", id=task)["result"]["proven"]
    assert not viva.call("status")["attention"]
    assert len(viva.call("executions", task=task)) == 1

    (notes / "up").unlink()
    assert viva.json("check", task, code=1)["result"]["state"] == "failed"
    viva.ctl("wait", task, code=1)
    assert "Run again, its check failed." in viva.call("why", id=task)["why"]


def test_a_pass_covers_one_commit_and_mends_nothing_but_the_check(viva, repo):
    viva.call("repo.set", path=str(repo), check="false")
    run, crashed = viva.finish(WORK, repo=repo), viva.finish(f"{WORK}; exit 3", repo=repo)
    viva.call("repo.set", path=str(repo), check="true")
    assert viva.json("check", crashed["task_id"])["result"]["state"] == "failed"
    assert viva.json("check", run["task_id"])["result"]["state"] == "ready"
    assert viva.call("wait", id=run["task_id"])["result"]["proven"]
    assert [each["check"]["passed"] for each in viva.call("report")["ready"]] == [True]
    worktree = Path(run["work_location"]["path"])
    (worktree / "new").write_text("changed\n")
    git(worktree, "commit", "-qam", "More")
    assert state(viva, run["task_id"]) == "failed"


def test_it_outlives_the_daemon_keeps_writers_out_and_can_be_stopped(viva, repo, notes):
    task = viva.finish(WORK, repo=repo, allow_write=[str(notes)])["task_id"]
    assert "has no check" in viva.refused("check", id=task).message
    viva.call("config.set", key="integration", value="off")
    viva.call("repo.set", path=str(repo), check=f"echo >> {notes}/runs; until [ -e {notes}/go ]; do sleep 0.05; done")
    stopped = viva.call("check", id=task)
    until((notes / "runs").exists)
    viva.call("stop", id=task)
    assert (viva.call("check.wait", id=stopped["id"])["conclusion"], state(viva, task)) == ("stopped", "ready")

    (notes / "runs").unlink()
    check = viva.call("check", id=task)
    until((notes / "runs").exists)
    viva.restart()
    assert state(viva, task) == "working"
    assert viva.refused("check", id=task).code == "CONFLICT"
    queued = viva.call("dispatch", task=task, to="dev", prompt="true", check="true")
    assert queued["waiting"] == "its check is running"
    (notes / "go").touch()
    assert viva.call("check.wait", id=check["id"])["passed"]
    assert (notes / "runs").read_text() == "\n"
