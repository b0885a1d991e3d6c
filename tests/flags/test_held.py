"""Flags and `approve`, through the daemon."""

import hashlib
import subprocess

import pytest

from support.harness import git

TOKEN = "ghp_" + hashlib.sha256(b"viva").hexdigest()[:36]
COMMIT = "git add -A && git commit -qm"
TEST = "def test_sum():\n    assert total([1, 2]) == 3\n"


def commit(repo, files, subject="Add"):
    for name, text in files.items():
        (repo / name).parent.mkdir(parents=True, exist_ok=True)
        (repo / name).write_text(text)
    git(repo, "add", ".")
    git(repo, "commit", "-qm", subject)
    return git(repo, "rev-parse", "HEAD")


def result(viva, task):
    return viva.call("task.show", id=task)["result"]


def held(viva, task):
    found = result(viva, task)
    flags = [(flag["kind"], flag["file"]) for flag in found["flags"]]
    return flags if "flag" in found["held_by"] else []


def again(viva, task, text):
    return viva.wait(viva.call("continue", id=task, text=text))


def test_a_deleted_test_holds_until_that_very_commit_is_approved(viva, repo):
    commit(repo, {"tests/test_求和.py": TEST})
    viva.call("repo.set", path=str(repo), check="true")
    task = viva.finish(f"git rm -q tests/*.py && {COMMIT} Tidy", repo=repo)["task_id"]
    viva.ctl("wait", task, code=None)
    found = result(viva, task)
    assert not found["proven"]
    assert (found["state"], held(viva, task)) == ("held", [("tests_deleted", "tests/test_求和.py")])
    assert found["flags"][0]["commit"] == found["commit"]
    shown = viva.ctl("task", "show", task).stdout
    assert "! tests/test_求和.py: 1 test (test_sum) was deleted" in shown and f"vivactl approve {task}" in shown

    inside = viva.finish(f"vivactl approve {task} --json", repo=repo)
    assert "FORBIDDEN" in viva.output(inside["id"])
    assert "no work to approve" in viva.refused("approve", ids=[task, inside["task_id"]]).message
    assert "has changed" in viva.refused("approve", ids=[task], commit="0000000").message
    assert result(viva, task)["state"] == "held" and not viva.events("task.approved")

    assert "despite tests/test_求和.py" in viva.ctl("approve", task).stdout
    viva.call("approve", ids=[task])
    viva.ctl("wait", task)
    assert (result(viva, task)["state"], result(viva, task)["proven"]) == ("ready", True) and result(viva, task)[
        "flags"
    ]
    assert [event["data"]["commit"] for event in viva.events("task.approved")] == [found["commit"]]
    again(viva, task, "echo more > later.txt")
    assert held(viva, task) == [("tests_deleted", "tests/test_求和.py")]


def test_a_token_and_a_large_file_hold_though_the_next_commit_removes_them(viva, repo, tmp_path):
    (tmp_path / "token").write_text(f"name=x\nTOKEN={TOKEN}  # pragma: allowlist secret\n")
    (repo / ".git/token").write_bytes((tmp_path / "token").read_bytes())
    script = f"cp '{repo}/.git/token' prod.env; head -c 12000000 /dev/zero > dump.bin; echo '* -diff' > .gitattributes"
    task = viva.finish(f"{script}; {COMMIT} One; rm prod.env dump.bin; {COMMIT} Two", repo=repo)["task_id"]
    assert held(viva, task) == [("large_file", "dump.bin"), ("secret", "prod.env")]
    found = result(viva, task)
    assert {flag["commit"] for flag in found["flags"]} == {git(repo, "rev-parse", f"{found['commit']}^")}
    assert found["flags"][1]["detail"] == "a secret (GitHub Token) on line 2"
    stored = [file for file in viva.home.rglob("*") if file.is_file() and TOKEN.encode() in file.read_bytes()]
    assert not stored

    loose = viva.finish(f"cp '{repo}/.git/token' uncommitted.env", repo=repo)["task_id"]
    assert held(viva, loose) == [("secret", "uncommitted.env")]
    later = viva.finish(f"echo b > b; {COMMIT} B", repo=repo, after=[loose])
    assert ("secret", "uncommitted.env") in held(viva, later["task_id"])


def test_a_commit_that_the_owner_reset_away_holds_even_approved_work(viva, repo):
    bad = commit(repo, {"bad.txt": "bad\n"}, "Bad idea")
    task = viva.finish(f"echo a > a; {COMMIT} A", repo=repo)["task_id"]
    git(repo, "commit", "-q", "--amend", "-m", "Reworded")
    assert result(viva, task)["flags"] == []
    viva.call("approve", ids=[task])
    git(repo, "reset", "-q", "--hard", "HEAD~")
    assert held(viva, task) == [("foreign_commits", "bad.txt")]
    assert result(viva, task)["flags"][0]["commit"] == bad
    again(viva, task, f"git rebase -q --onto main {bad}")
    assert result(viva, task)["flags"] == []


def test_commits_taken_in_on_the_way_are_foreign_once_the_base_lacks_them(viva, repo):
    git(repo, "checkout", "-qb", "draft")
    commit(repo, {"draft.txt": "unfinished\n"})
    git(repo, "checkout", "-q", "main")
    mixed = viva.finish(f"git merge -q draft; echo a > a; {COMMIT} A", repo=repo)["task_id"]
    assert held(viva, mixed) == [("foreign_commits", "draft.txt")]
    asked = viva.finish(f"echo a > a; {COMMIT} A", repo=repo, base="draft")["task_id"]
    assert result(viva, asked)["flags"] == []

    task = viva.finish(f"echo b > b; {COMMIT} B", repo=repo)["task_id"]
    commit(repo, {"bad.txt": "bad\n"})
    again(viva, task, "git merge -q --no-edit main")
    assert result(viva, task)["flags"] == []
    git(repo, "reset", "-q", "--hard", "HEAD~")
    assert held(viva, task) == [("foreign_commits", "bad.txt")]


@pytest.mark.parametrize("then", [f"{COMMIT} Web", "true"])
def test_a_nested_repository_holds_until_its_files_are_added(viva, repo, then):
    scaffold = f"git init -q web && cd web && echo x > app.js && {COMMIT} Start && cd .."
    task = viva.finish(f"{scaffold}; {then}", repo=repo)["task_id"]
    assert held(viva, task) == [("nested_repository", "web")]
    again(viva, task, f"git rm -q --cached web; rm -rf web/.git; {COMMIT} Files")
    assert result(viva, task)["flags"] == []


def test_a_failed_check_that_only_the_tests_turned_green_holds(viva, repo):
    commit(repo, {"qa/expected": "2\n", "answer": "2\n"})
    assert "not inside" in viva.refused("repo.set", path=str(repo), test_path=["../qa"]).message
    viva.ctl("repo", "set", repo, "--test-path", "qa/", "--check", "cmp answer qa/expected")
    cheat, honest = (viva.finish(f"echo 3 > answer; {COMMIT} Three", repo=repo)["task_id"] for _ in range(2))
    again(viva, cheat, f"echo 3 > qa/expected; echo why >> README.md; {COMMIT} Green")
    again(viva, honest, f"echo 4 | tee answer > qa/expected; {COMMIT} Four")
    assert held(viva, cheat) == [("check_weakened", "qa/expected"), ("tests_edited", "qa/expected")]
    assert held(viva, honest) == []
    again(viva, cheat, "echo x > other.py")
    assert ("check_weakened", "qa/expected") in held(viva, cheat)


def test_what_is_too_much_to_look_through_is_held(viva, repo):
    run = viva.finish(f"echo a > a; {COMMIT} A", repo=repo)
    task, ref = run["task_id"], f"refs/heads/{run['work_location']['branch']}"
    entry = f"commit {ref}\ncommitter A <a@b> 4000000000 +0000\ndata 0\n"
    stream = f"{entry}from {ref}^0\n" + entry * 2000
    subprocess.run(["git", "-C", repo, "fast-import", "--quiet"], input=stream.encode(), check=True)
    assert held(viva, task) == [("unscanned", None)]
    assert "more than 2,000 commits" in result(viva, task)["flags"][0]["detail"]
