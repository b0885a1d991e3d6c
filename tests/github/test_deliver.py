import shutil
import subprocess

import pytest

from support.harness import git, make_repository


def commit(name, text="new"):
    return f"echo {text} > {name} && git add {name} && git commit -qm 'Add {name}'"


def more(viva, run, script):
    return viva.wait(viva.call("dispatch", task=run["task_id"], to="dev", prompt=script))


@pytest.fixture
def signing(stopped, repo):
    """The owner's git signs with an SSH key, and has hooks that must not run."""
    key = stopped.owner_home / ".ssh/key"
    key.parent.mkdir()
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    (key.parent / "signers").write_text(f"owner@example.com {key.with_suffix('.pub').read_text()}")
    settings = {"commit.gpgSign": "yes", "gpg.format": "ssh", "user.signingKey": key, "core.hooksPath": "hooks"}
    for name, value in {**settings, "gpg.ssh.allowedSignersFile": key.parent / "signers"}.items():
        git(repo, "config", name, value)
    return key


def test_a_pull_request_is_opened_then_updated(hub, stopped, repo, origin, login):
    viva = stopped
    secret = "ghp_" + "a1" * 18
    run = viva.finish(f"{commit('tea')}; echo '```\n@everyone closes #9 {secret}'", repo=repo, check="test -e milk")
    task, branch = run["task_id"], run["work_location"]["branch"]
    attempt = more(viva, run, "vivactl deliver $VIVA_TASK; echo exit $?; echo x > draft")
    assert "exit 4" in viva.output(attempt["id"])

    assert "uncommitted changes: draft" in viva.refused("deliver", id=task).message
    login(None)
    assert "--no-pr" in viva.refused("deliver", id=task, uncommitted="leave").hint
    assert git(origin, "branch", "--list", "viva/*") == ""
    login()
    viva.wait(viva.call("dispatch", task=task, to="dev", prompt="rm draft", check="test -e milk"))
    said = viva.ctl("deliver", task, "--draft").stdout
    assert "Opened https://github.com/acme/shop/pull/100" in said and "The check FAILED." in said
    (pull,) = hub.pulls
    assert (pull["head"], pull["base"], pull["draft"]) == (f"acme:{branch}", "main", True)
    assert "The check FAILED." in pull["body"] and "Files changed: 1 (+1 -0)" in pull["body"]
    assert secret not in str(pull) and "@everyone" not in "".join(pull["body"].split("````")[::2])
    assert git(origin, "rev-parse", branch) == git(repo, "rev-parse", branch)
    assert viva.call("task.show", id=task)["github"] == {
        "repo": "acme/shop",
        "issue": None,
        "branch": branch,
        "pr": 100,
    }

    pull["body"] = f"My note.\n\n{pull['body']}\nMy last word."
    more(viva, run, "echo milk > milk && git add . && git commit -q --amend -m 'Add both'")
    assert "Updated https" in viva.ctl("deliver", task).stdout
    assert len(hub.pulls) == 1 and git(origin, "log", "--format=%s", f"main..{branch}") == "Add both"
    assert pull["body"].startswith("My note.\n\n<!--") and pull["body"].endswith("-->\nMy last word.")
    assert pull["body"].count("Files changed") == 1 and "Files changed: 2" in pull["body"]

    theirs = git(origin, "commit-tree", "-p", branch, "-m", "A colleague's", f"{branch}^{{tree}}")
    git(origin, "update-ref", f"refs/heads/{branch}", theirs)
    for script in (commit("sugar"), "git reset -q --hard HEAD~2 && " + commit("lemon")):
        more(viva, run, script)
        assert "somebody else" in viva.refused("deliver", id=task).message
    assert git(origin, "rev-parse", branch) == theirs and len(viva.events("task.delivered")) == 2


def test_an_issues_pull_request_closes_it_and_comes_from_the_fork(hub, stopped, repo, origin):
    git(repo, "remote", "add", "upstream", "https://github.com/acme/shop")
    git(repo, "remote", "set-url", "origin", "https://github.com/me/shop")
    git(repo, "config", f"url.{origin}.insteadOf", "https://github.com/me/shop")
    stopped.catalog(workers=[{"name": "cat", "command": "sh", "args": ["-c", commit("tea")]}])
    hub.add_issue("Cold tea")
    assert "Cold tea (#1)" in stopped.ctl("issue", "1", "--to", "agent", cwd=repo).stdout
    run = stopped.wait(stopped.call("task.list")[0]["id"])
    hub.refusal = 422, "Validation Failed", {}
    assert "is pushed, but acme/shop refused pulls" in stopped.refused("deliver", id=run["id"]).message
    hub.refusal = None
    link = stopped.call("deliver", id=run["id"])["github"]
    assert link == {"repo": "acme/shop", "issue": 1, "branch": run["work_location"]["branch"], "pr": 100}
    assert hub.pulls[0]["head"].startswith("me:") and "\nCloses #1\n" in hub.pulls[0]["body"]


def test_delivery_signs_once_and_runs_no_hook(viva, repo, origin, signing, tmp_path):
    hooks = " ".join(f"hooks/{name}" for name in ("pre-push", "post-merge", "reference-transaction"))
    hook = f"#!/bin/sh\\ntouch {tmp_path}/hook-ran 2>/dev/null; true"
    plant = f"mkdir hooks; printf '{hook}' | tee {hooks}; chmod +x hooks/*; git add hooks"
    run = viva.finish(f"{plant}; {commit('茶')}", repo=repo)
    task, branch = run["task_id"], run["work_location"]["branch"]

    signing.rename(tmp_path / "away")
    assert "could not sign" in viva.refused("deliver", id=task, no_pr=True).message
    (tmp_path / "away").rename(signing)
    first = viva.call("deliver", id=task, no_pr=True)["deliveries"][0]["commit"]
    facts = ("log", "-1", "--format=%T %an %ad %B")
    assert git(repo, *facts, first) == git(repo, *facts, branch)
    more(viva, run, f"{commit('milk')}; echo x > draft")
    viva.call("deliver", id=task, no_pr=True, uncommitted="leave")
    assert git(origin, "rev-parse", f"{branch}~") == first

    git(repo, "commit", "--no-gpg-sign", "--allow-empty", "-qm", "Meanwhile")
    assert viva.call("deliver", id=task, merge=True, uncommitted="include")["status"] == "closed"
    assert git(repo, "log", "--format=%G?", "origin/main..main^2", "main", "^main~").split() == ["G"] * 4
    assert (repo / "draft").exists() and git(repo, "status", "--porcelain") == ""
    assert not (tmp_path / "hook-ran").exists()


def test_a_local_merge_loses_nothing_of_the_owners(viva, repo, tmp_path):
    start = git(repo, "rev-parse", "main")
    tea, clash, other = (viva.finish(text, repo=repo) for text in (commit("tea"), commit("tea", "x"), commit("jam")))
    assert "no commit" in viva.refused("deliver", id=viva.finish("true", repo=repo)["id"], merge=True).message
    assert "no branch" in viva.refused("deliver", id=viva.finish("true")["id"], merge=True).message
    busy = viva.run(f"{commit('a')}; sleep 100", repo=repo)["task_id"]
    assert "still being worked on" in viva.refused("deliver", id=busy, merge=True).message
    assert "has no remote" in viva.refused("deliver", id=tea["id"]).message

    (repo / "tea").write_text("mine")
    assert "cannot take the merge" in viva.refused("deliver", id=tea["id"], merge=True).message
    assert (repo / "tea").read_text() == "mine" and git(repo, "rev-parse", "main") == start
    (repo / "tea").rename(repo / "mine")
    assert "into main" in viva.ctl("deliver", tea["task_id"], "--merge").stdout
    assert (repo / "tea").read_text() == "new\n" and (repo / "mine").exists()
    assert git(repo, "rev-parse", "main") == git(repo, "rev-parse", tea["work_location"]["branch"])
    viva.wait(viva.call("dispatch", task=clash["task_id"], to="dev", mode="read_only", prompt="echo A review"))
    refusal = viva.refused("deliver", id=clash["task_id"], merge=True)
    assert "conflicts with main in tea" in refusal.message and f"vivactl continue {clash['id']}" in refusal.hint

    git(repo, "switch", "-qc", "elsewhere")
    second = make_repository(tmp_path / "second")
    viva.call("deliver", id=other["id"], merge=True)
    assert git(repo, "show", "main:jam") == "new" and not (repo / "jam").exists()
    based = viva.finish(commit("scone"), repo=repo, base="elsewhere")
    assert viva.call("deliver", id=based["id"], merge=True)["deliveries"][0]["merged_into"] == "elsewhere"

    git(second, "clone", "-q", "--bare", second, tmp_path / "bare")
    git(second, "remote", "add", "origin", tmp_path / "bare")
    git(second, "commit", "--allow-empty", "-qm", "Not pushed yet")
    said = viva.ctl("deliver", viva.finish(commit("tea"), repo=second)["task_id"]).stdout
    assert "origin is not on GitHub" in said and "origin did not have: 1." in said


def test_stacked_tasks_share_their_signed_commits(viva, repo, signing):
    below = viva.finish(commit("tea"), repo=repo)["task_id"]
    above = viva.finish(commit("milk"), repo=repo, after=[below])["task_id"]
    viva.call("deliver", id=below, merge=True)
    assert f"builds on: {below}" in viva.ctl("deliver", above, "--merge").stdout
    assert git(repo, "log", "--format=%G? %s").splitlines() == ["G Add milk", "G Add tea", "N Start"]


def test_large_files_go_with_the_branch(viva, repo, tmp_path):
    assert shutil.which("git-lfs"), "this test needs Git LFS"
    git(repo, "lfs", "install", "--local", "--skip-repo")
    git(repo, "clone", "-q", "--bare", repo, tmp_path / "bare")
    git(repo, "remote", "add", "origin", f"file://{tmp_path}/bare")
    run = viva.finish(f"git lfs track '*.bin' && git add . && {commit('big.bin', 'payload')}", repo=repo)
    viva.call("deliver", id=run["id"])
    assert [path.read_text() for path in (tmp_path / "bare/lfs/objects").glob("*/*/*")] == ["payload\n"]
