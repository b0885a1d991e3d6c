"""`land`, and what no way of delivering may take."""

import sqlite3
from contextlib import closing
from pathlib import Path

from support.harness import git, make_repository, until

COMMIT = "git add -A && git commit -qm"
SECRET = "echo token=ghp_$(echo R8kq2ZpL5vXn7WbT)3mYc9HdJ4sFg6AeU1oNi > key"


def work(viva, repo, script, subject="Work", **options):
    return viva.finish(f"{script}; {COMMIT} '{subject}'", repo=repo, **options)["task_id"]


def hook(repo, name, script):
    (path := repo / ".git/hooks" / name).write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def teammate_pushes(origin, name):
    clone = origin.parent / f"clone-{name}"
    git(origin.parent, "clone", "-q", origin, clone)
    (clone / name).write_text("theirs\n")
    git(clone, "add", ".")
    git(clone, "commit", "-qm", f"Add {name}")
    git(clone, "push", "-q")


def test_the_morning_lands_what_passes_on_the_base_as_it_is_now(viva, repo, origin):
    viva.call("repo.set", path=str(repo), check="! test -e oil -a -e water")
    tea, oil = work(viva, repo, "echo 1 > tea"), work(viva, repo, "echo 1 > oil")
    loose = viva.finish("echo 1 > loose", repo=repo)
    held = work(viva, repo, SECRET)
    answer = viva.finish("echo It is so", repo=repo, mode="read_only")["task_id"]
    (repo / "README.md").write_text("mine\n")
    viva.ctl("wait", "--all", code=None)
    viva.call("queue.pause")  # so that `land` is the first to learn of the new base
    teammate_pushes(origin, "water")
    before = git(repo, "rev-parse", "main")

    plan = viva.ctl("land", "--push", "--dry-run").stdout
    assert "Would merge these into main, push it to origin" in plan and "uncommitted files" in plan
    assert f"Would close {answer}" in plan and f"vivactl approve {held}" in plan
    assert git(repo, "rev-parse", "main") == before and not viva.events("task.closed")

    said = viva.ctl("land", "--push", code=1).stdout
    assert said.index("Will merge") < said.index("Landed 2") < said.index(f"Not landed: {oil}")
    assert git(origin, "ls-tree", "--name-only", "main").split() == ["README.md", "loose", "tea", "water"]
    assert git(repo, "rev-parse", "main") == git(origin, "rev-parse", "main")
    assert git(repo, "status", "--porcelain") == "M README.md" and git(repo, "fsck", "--no-dangling") == ""
    assert {task["id"] for task in viva.call("task.list", status="open")} == {oil, held}
    assert not Path(loose["work_location"]["path"]).exists()
    assert viva.call("task.show", id=tea)["result"]["state"] == "merged"
    assert [task["status"] for task in viva.json("task", "close", oil, held)] == ["closed"] * 2
    assert "Nothing is ready" in viva.ctl("land").stdout


def test_a_push_that_is_refused_changes_nothing(viva, repo, origin):
    task, start = work(viva, repo, "echo 1 > tea"), git(repo, "rev-parse", "main")

    def refusal():
        (failed,) = viva.json("land", "--push", code=1)["failed"]
        assert git(repo, "rev-parse", "main") == git(origin, "rev-parse", "main") == start
        assert viva.call("task.show", id=task)["status"] == "open"
        return failed["reason"]

    (repo / ".git/info/exclude").write_text("tea\n")
    (repo / "tea").write_text("mine")
    assert "your tea would be overwritten" in refusal() and (repo / "tea").read_text() == "mine"
    (repo / "tea").unlink()
    own = hook(repo, "pre-push", "echo not today; exit 1")
    assert "not today" in refusal()
    own.unlink()
    (theirs := origin / "hooks/pre-receive").write_text("#!/bin/sh\necho protected; exit 1\n")
    theirs.chmod(0o755)
    git(repo, "config", "remote.origin.receivepack", "env -u GIT_CONFIG_PARAMETERS git-receive-pack")
    assert "protected" in refusal() and not (repo / "tea").exists()
    theirs.unlink()
    git(repo, "commit", "--allow-empty", "-qm", "Mine")
    teammate_pushes(origin, "water")
    assert "does not have: 1" in viva.ctl("land", task, "--push").stdout
    assert {"Mine", "Add water", "Work"} <= set(git(origin, "log", "--format=%s", "main").splitlines())


def test_held_work_goes_nowhere_until_it_is_approved(viva, repo, origin):
    below = work(viva, repo, SECRET)
    above = work(viva, repo, "echo 1 > milk", base=f"viva/{below}/work")
    failed = viva.finish(f"{SECRET}2; {COMMIT} Work; false", repo=repo)["task_id"]
    for task, held in ((below, below), (above, below), (failed, failed)):
        for command, args in (("deliver", {"no_pr": True}), ("deliver", {"merge": True}), ("land", {"pr": True})):
            refusal = viva.refused(command, **args, **({"id": task} if command == "deliver" else {"ids": [task]}))
            assert "is held" in refusal.message and "key" in refusal.message
            assert f"vivactl approve {held}" in refusal.hint or task == above
    assert viva.call("land")["landed"] == [] and git(origin, "branch", "--list", "viva/*") == ""
    viva.ctl("approve", below)
    assert [each["task_id"] for each in viva.json("deliver", below, "--no-pr", below)] == [below]
    attempt = viva.finish("vivactl land; echo exit $?")
    assert "exit 4" in viva.output(attempt["id"]) and not (repo / "key").exists()


def test_a_stack_does_not_bring_what_the_task_below_has_taken_back(viva, repo):
    below = work(viva, repo, "echo 1 > draft")
    above = work(viva, repo, "echo 1 > milk", after=[below])
    viva.wait(viva.call("dispatch", task=below, to="dev", prompt=f"{SECRET}; {COMMIT} More"))
    assert f"holds work of {below}, which is held" in viva.refused("land", ids=[above]).message
    viva.wait(viva.call("dispatch", task=below, to="dev", prompt=f"git reset -q --hard main; touch a; {COMMIT} Anew"))
    assert "has since rewritten" in viva.refused("land", ids=[above]).message
    viva.ctl("approve", above)
    assert viva.call("land", ids=[above])["landed"][0]["status"] == "closed"


def test_a_merge_takes_only_what_it_has_tested(viva, repo):
    viva.call("config.set", key="integration", value=False)
    check = "! test -e oil -a -e water"
    oil, water = (work(viva, repo, f"echo 1 > {name}", check=check) for name in ("oil", "water"))
    stopped = viva.finish(f"echo 1 > half; {COMMIT} Half; false", repo=repo)["task_id"]
    assert f"together with task {oil}" in viva.refused("deliver", id=oil, more=[water], merge=True).message
    assert not (repo / "oil").exists()
    assert "The check passed on the result" in viva.ctl("deliver", oil, "--merge").stdout
    viva.ctl("approve", water)
    assert "fails" in viva.refused("deliver", id=water, merge=True).message and not (repo / "water").exists()
    assert "no success" in viva.refused("deliver", id=stopped, merge=True).message
    viva.ctl("approve", stopped)
    assert "nothing was tested" in viva.ctl("deliver", stopped, "--merge").stdout


def test_commits_follow_the_repositorys_rules(viva, repo):
    rule = "grep -qE '^(feat|fix): ' \"$1\" || { echo use a type >&2; exit 1; }"
    hook(repo, "commit-msg", rule)
    two = f"echo 1 > a; {COMMIT} 'feat: a'; echo 1 > b"
    merged, linear = work(viva, repo, "echo 1 > m", "feat: m"), work(viva, repo, two, "fix: b")
    below = work(viva, repo, "echo 1 > s", "feat: s")
    above = work(viva, repo, f"echo 2 > s; {COMMIT} 'fix: s'; echo 3 > s", "fix: s again", after=[below])
    loose = viva.finish("echo 1 > loose", repo=repo)["task_id"]

    git(repo, "config", "merge.ff", "false")
    assert "use a type" in viva.refused("deliver", id=merged, merge=True, message="Tea").message
    viva.call("deliver", id=merged, merge=True)
    assert len(git(repo, "log", "-1", "--format=%P").split()) == 2
    git(repo, "config", "merge.ff", "only")
    viva.call("land", ids=[linear])
    landed = viva.call("land", ids=[above, below], squash=True)["landed"]
    assert "--message" in viva.refused("land", ids=[loose]).hint
    viva.call("land", ids=[loose], message="feat: loose")
    subjects = git(repo, "log", "--first-parent", "--reverse", "--format=%s").splitlines()
    assert subjects == ["Start", "feat: m", "feat: a", "fix: b", "feat: s", "fix: s", "feat: loose"]
    assert git(repo, "rev-list", "--count", "--merges", "main") == "1" and (repo / "s").read_text() == "3\n"
    assert len(landed) == 2 and git(repo, "branch", "--list", "viva/*").split()[1:] == [f"viva/{merged}/work"]


def test_pull_requests_for_all_and_under_the_owners_name(hub, stopped, repo, origin):
    viva = stopped
    tea, jam = work(viva, repo, f"echo 1 > a; {COMMIT} One; echo 1 > tea"), work(viva, repo, "echo 1 > jam")
    git(origin, "branch", "develop")
    for name in ("main", "develop", "a..b", "viva/x"):
        assert "--as" in viva.refused("deliver", id=tea, branch=name).hint
    viva.ctl("deliver", tea, "--as", "feat/tea", "--squash", "--message", "feat: 茶")
    assert git(origin, "log", "--format=%s", "main..feat/tea") == "feat: 茶"
    assert viva.ctl("land", "--pr").stdout.count("https://github.com") == 2
    assert [pull["head"] for pull in hub.pulls] == ["acme:feat/tea", f"acme:viva/{jam}/work"]
    assert git(origin, "rev-list", "--count", "main..feat/tea") == "2"
    assert [each["task_id"] for each in viva.call("land")["left"]] == [tea, jam] and not (repo / "tea").exists()


def test_a_task_in_two_repositories_lands_in_both_or_neither(viva, repo, tmp_path):
    second = make_repository(tmp_path / "second")
    both = f"echo 1 > client; {COMMIT} Work; cd ../../second*/$VIVA_TASK && echo 1 > api && {COMMIT} Work"
    task = viva.wait(viva.call("run", text=both, to="dev", repo=[str(repo), str(second)]))["task_id"]
    work(viva, repo, "echo 1 > tea")
    (second / "api").write_text("mine")
    assert [each["task_id"] for each in viva.call("land")["failed"]] == [task]
    assert (repo / "tea").exists() and not (repo / "client").exists()
    (second / "api").unlink()
    assert viva.call("land")["landed"][0]["status"] == "closed"
    assert (repo / "client").exists() and (second / "api").exists() and viva.call("worktree.list") == []


def test_commits_are_judged_without_the_files_that_are_left_out(viva, repo):
    (repo / "test_tea.py").write_text("def test_tea():\n    assert brew()\n")
    git(repo, "add", ".")
    git(repo, "commit", "-qm", "Test the tea")
    hidden = f"git rm -q test_tea.py; touch tea; {COMMIT} Work; git show main:test_tea.py > test_tea.py"
    task = viva.finish(hidden, repo=repo)["task_id"]
    refusal = viva.refused("deliver", id=task, merge=True, uncommitted="leave")
    assert "is held" in refusal.message and (repo / "test_tea.py").exists()


def test_an_answered_task_closes_after_a_week(viva, repo):
    answered, failed = (viva.finish(script, repo=repo, mode="read_only")["task_id"] for script in ("echo So", "false"))
    viva.kill()
    with closing(sqlite3.connect(viva.home / "vivad.db")) as db, db:
        db.execute("UPDATE executions SET finished_at = '2020-01-01T00:00:00.000+00:00'")
    recent = viva.start().finish("echo Thus", repo=repo, mode="read_only")["task_id"]
    until(lambda: viva.call("task.show", id=answered)["status"] == "closed")
    assert {task["id"] for task in viva.call("task.list", status="open")} == {failed, recent}


def test_what_has_changed_since_its_approval_is_left(viva, repo):
    work = "echo x >> $VIVA_TASK; git add -A; git commit -qm Work"
    same, changed = (viva.finish(work, repo=repo)["task_id"] for _ in range(2))
    assert "has changed" in viva.refused("approve", ids=[same], shown=["0" * 40]).message
    viva.call("approve", ids=[same, changed])
    viva.wait(viva.call("continue", id=changed))
    landed = viva.call("land", among=[same, changed], approved=True)
    assert [each["task_id"] for each in landed["landed"]] == [same]
    assert [each["reason"] for each in landed["left"]] == [f"task {changed} has changed since you approved it"]
