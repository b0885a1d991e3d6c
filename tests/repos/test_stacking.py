"""Work that builds on work, through the daemon."""

import pty
import subprocess

import pytest

from support.harness import BIN, git, make_repository

COMMIT = "git add -A; git commit -qm work"


@pytest.fixture
def app(tmp_path):
    return make_repository(tmp_path / "my 项目")


def waiting(viva, answer):
    return next(each["waiting"] for each in viva.call("queue.list") if each["task_id"] == answer["task_id"])


def test_later_work_starts_from_earlier_results(viva, app):
    viva.call("queue.pause")
    a = viva.run(f"echo a >a; {COMMIT}; echo loose >loose; echo 'made a'", repo=app)["task_id"]
    b = viva.run(f"echo b >b; {COMMIT}; test -e fixed", repo=app)["task_id"]
    both = viva.run('cat a b loose; grep -c "made a" "$VIVA_BRIEF"; echo c >c', repo=app, after=[a[:5], b])
    viva.call("queue.resume")
    viva.wait(a), viva.wait(b)
    assert f"after task {b}, which did not succeed: failed" in waiting(viva, both)
    viva.member("critic", role="reviewer")
    assert viva.wait(viva.call("dispatch", task=b, to="critic", prompt="true"))["success"]
    viva.restart()
    assert "did not succeed" in waiting(viva, both)
    assert "waiting to start from it" in viva.call("worktree.clean", ids=[a], discard=True)["kept"][0]["reason"]

    again = viva.wait(viva.call("dispatch", task=b, to="dev", prompt=f"touch fixed; {COMMIT}"))
    assert again["evidence"][0]["commits_total"] == 1
    assert viva.call("task.show", id=b)["outputs"][0]["commits_total"] == 2
    assert viva.wait(both)["summary"].split()[:3] == ["a", "b", "loose"]
    assert viva.call("diff", id=both["task_id"])[0]["files_changed"] == 1
    assert git(viva.call("worktree.path", id=a)["path"], "status", "--porcelain") == "?? loose"
    review = viva.finish("cat loose && ! touch x 2>/dev/null", "critic", app, after=[a])
    assert review["success"] and review["summary"] == "loose"
    assert viva.wait(viva.call("continue", id=review["id"]))["work_location"] == review["work_location"]
    assert viva.finish(f"cat '{review['work_location']['path']}/loose'", "critic", app, after=[a, b])["success"]
    reading = viva.run("sleep 60", "critic", app, after=[a])
    assert "is reading it" in viva.call("worktree.clean", ids=[a], discard=True)["kept"][0]["reason"]
    viva.call("stop", id=reading["execution_id"])

    clash = viva.finish(f"echo other >a; {COMMIT}", repo=app)["task_id"]
    refusal = viva.refused("run", text="true", to="dev", repo=[str(app)], after=[a, clash])
    assert f"task {clash} conflicts with that of task {a} in a" in refusal.message
    assert viva.refused("dispatch", task=clash, to="dev", after=[a]).code == "CONFLICT"
    assert viva.refused("dispatch", task=clash, to="dev", base=f"viva/{a}/work").code == "CONFLICT"
    assert viva.finish("cat a", repo=app, base=f"viva/{a}/work")["summary"] == "a"


def test_cycles_and_other_members_tasks_are_refused(viva, app):
    a, b, c = (viva.call("task.add", text="true", no_repo=True)["id"] for _ in range(3))
    assert "has not been dispatched" in viva.call("dispatch", task=a, to="dev", after=[b])["waiting"]
    viva.call("dispatch", task=b, to="dev", after=[c])
    assert f"{c} after {a} after {b} after {c}" in viva.refused("dispatch", task=c, to="dev", after=[a]).message
    assert "cycle" in viva.refused("dispatch", task=c, to="dev", after=[c]).message
    assert viva.refused("dispatch", task=c, to="dev", after=["nothing"]).code == "NOT_FOUND"
    viva.call("dispatch", task=c, to="dev")
    assert viva.wait(a)["success"]

    viva.call("repo.set", path=str(app), check="false")
    script = f"vivactl run true --to dev --after {a}; echo $?; vivactl run true --to dev --check true --wait"
    output = viva.output(viva.finish(script, repo=app, allow=["create_task", "dispatch"])["id"])
    assert "FORBIDDEN" in output and "\n4\n" in output and "check_failed" in output


def test_variants_are_compared_and_one_is_picked(viva, app):
    viva.member("小王")
    script = f"git branch --show-current >which; printf '\\033]0;x\\007\\n' >>which; {COMMIT}"
    runs = viva.json(
        "run", script, "--variants", "dev,小王,dev", "--check", "grep 小王 which", "--wait", cwd=app, code=1
    )
    task = runs[0]["task_id"]
    assert len({run["work_location"]["path"] for run in runs}) == 3
    rows = viva.call("variants.compare", id=task)
    assert [(row["variant"], row["check_passed"], row["insertions"]) for row in rows] == [
        ("dev", False, 2),
        ("dev-2", False, 2),
        ("小王", True, 2),
    ]
    assert (
        len(viva.call("task.show", id=task)["outputs"]) == 3
        and "passed" in viva.ctl("variants", "compare", task).stdout
    )
    assert "--variant" in viva.refused("diff", id=task).hint
    later = viva.run("cat which", repo=app, after=[task])
    assert "pick a variant" in later["waiting"]

    viva.ctl("variants", "pick", task, "小王")
    assert f"viva/{task}-小王/work" in viva.wait(later)["summary"]
    patch = viva.ctl("diff", task).stdout
    assert f"+viva/{task}-小王/work" in patch and "\x1b" not in patch
    terminal, line = pty.openpty()
    with open(terminal), open(line) as stdout:
        env = viva.env | {"PAGER": f"cat >{viva.root}/paged", "LINES": "3"}
        subprocess.run([BIN / "vivactl", "diff", task], env=env, stdout=stdout, check=True)
    paged = (viva.root / "paged").read_text()
    assert f"\x1b[32m+viva/{task}" in paged and "\x1b]" not in paged
    viva.program("edit", 'echo "editing $2"')
    opened = viva.ctl("open", runs[0]["id"], env={"EDITOR": "edit --wait"}).stdout
    assert f"editing {runs[0]['work_location']['path']}\n" in opened


def test_waiting_for_everything_ends_when_only_dependants_of_a_failure_are_left(viva):
    viva.call("queue.pause")
    broken = viva.run("test -e mended")["task_id"]
    second = viva.run("true", after=[broken])["task_id"]
    third = viva.run("true", after=[second])["task_id"]
    assert not viva.call("wait", all=True, seconds=0)["done"]
    viva.call("queue.resume")
    viva.wait(broken)
    tally = viva.call("wait", all=True, seconds=0)
    assert (tally["done"], tally.get("success")) == (True, False)
    assert [each["task_id"] for each in tally["did_not_run"]] == [second, third]
    assert f"still queued, after task {broken}" in viva.ctl("wait", "--all", code=1).stdout

    (viva.home / "scratch" / broken / "mended").touch()
    viva.call("continue", id=broken)
    tally = viva.json("wait", "--all", code=1)
    assert (tally["count"], tally["did_not_run"]) == (4, [])
