"""What one task does to the result of another."""

import pytest

from support.harness import git, make_repository, until

COMMIT = "git add -A; git commit -qm Work"
REJECTED = {"review": "judge", "review_prompt": "vivactl review changes No"}


@pytest.fixture
def project(viva, tmp_path):
    repo = make_repository(tmp_path / "我的 repo")
    files = {
        "names": "LIMIT=1\n",
        "check": "for each in *.sh; do sh -eu $each || exit; done\n",
        "a.sh": "",
        "a_test.sh": "true\n",
    }
    for name, text in files.items():
        (repo / name).write_text(text)
    git(repo, "add", "-A")
    git(repo, "commit", "-qm", "Write")
    viva.call("repo.set", path=str(repo), check="sh check")
    return repo


def settle(viva):
    return until(lambda: (answer := viva.call("wait", all=True, seconds=5))["done"] and answer)


def task(viva, repo, script, **options):
    id = viva.run(f"{script}; {COMMIT}", repo=repo, **options)["task_id"]
    settle(viva)
    return id


def result(viva, id):
    return viva.call("task.show", id=id)["result"]


def kinds(viva, id):
    return [flag["kind"] for flag in result(viva, id)["flags"]]


def test_a_task_that_blinds_the_check_is_flagged_and_proves_no_other(viva, project):
    blind = task(viva, project, "echo true > check")
    rename = task(viva, project, "echo MOST=1 > names")
    use = task(viva, project, "echo '. ./names; echo $LIMIT' > use.sh")
    assert kinds(viva, blind) == ["check_edited"]
    assert [result(viva, id)["state"] for id in (blind, rename, use)] == ["ready", "ready", "held"]
    assert result(viva, rename)["proven"]
    viva.ctl("task", "close", rename)
    assert not result(viva, rename)["proven"]


def test_work_that_brings_a_rejected_task_is_held_with_it(viva, project):
    viva.call("member.add", name="judge", role="reviewer", engine="shell")
    rejected = task(viva, project, "echo 1 > one", **REJECTED)
    stacked = task(viva, project, "echo 2 > two", after=[rejected])
    merged = task(viva, project, f"git merge viva/{rejected}/work; echo 3 > three")
    for id in (stacked, merged):
        assert (result(viva, id)["held_by"], result(viva, id)["held_earlier"]) == (["earlier_task"], [rejected])
    assert f"Held by {rejected}" in viva.ctl("wait", merged, code=1).stdout
    viva.call("approve", ids=[rejected])
    settle(viva)
    assert result(viva, stacked)["proven"] and result(viva, merged)["proven"]
    viva.ctl("worktree", "clean", rejected, "--discard")
    assert (result(viva, merged)["state"], kinds(viva, merged)) == ("held", ["foreign_commits"])


def test_a_base_on_held_work_has_its_flags(viva, project):
    held = task(viva, project, "git rm -q a_test.sh")
    later = task(viva, project, "echo 2 > two", base=f"viva/{held}/work")
    assert (result(viva, later)["state"], kinds(viva, later)) == ("held", ["tests_deleted"])
    viva.call("approve", ids=[held])
    assert (result(viva, later)["state"], kinds(viva, later)) == ("ready", [])


def test_a_task_that_mends_the_one_before_it_can_be_landed(viva, project):
    broken = task(viva, project, "echo local > .gitignore; touch local; echo 'cat local' > b.sh")
    mending = task(viva, project, "touch local; git add -f local", after=[broken])
    assert result(viva, broken)["state"] == "held" and result(viva, mending)["proven"]
    viva.ctl("land", mending)
    assert (project / "local").exists()


def test_wait_for_all_fails_for_work_left_on_a_detached_head(viva, project):
    id = viva.run(f"git checkout -q --detach; touch new; {COMMIT}; git checkout -q -", repo=project)["task_id"]
    tally = settle(viva)
    assert (tally["success"], tally["unfinished"]) == (False, [id])


@pytest.mark.parametrize("command", [("land", "--push"), ("deliver", "--no-pr"), ("wait",)])
def test_a_commit_that_a_teammate_took_off_the_base_does_not_come_back(viva, project, command):
    origin, mate = project.parent / "origin.git", project.parent / "mate"
    git(project, "clone", "-q", "--bare", project, origin)
    git(project, "remote", "add", "origin", origin)
    git(project, "clone", "-q", origin, mate)
    (mate / "leak").touch()
    git(mate, "add", "leak")
    git(mate, "-c", "user.name=Mate", "-c", "user.email=mate@example.com", "commit", "-qm", "Leak")
    git(mate, "push", "-q")
    id = task(viva, project, "echo 1 > one")
    git(mate, "push", "-qf", "origin", "HEAD~1:main")
    ended = viva.ctl(*command, id, code=None)
    assert ended.returncode and "held" in ended.stdout + ended.stderr
    assert "Leak" not in git(origin, "log", "--all")
