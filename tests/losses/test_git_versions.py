import sys
from pathlib import Path

import pytest

from support.gits import GITS
from support.harness import git, until

newest_only = pytest.mark.parametrize("which_git", GITS[1:], indirect=True)


@pytest.mark.skipif(sys.platform == "darwin", reason="a stash of its own takes mounts")
def test_a_stash_outlasts_the_owners_gc(which_git, viva, repo):
    (repo / "README.md").write_text("the owner's\n")
    git(repo, "stash")
    git(repo, "pack-refs", "--all")
    script = """set -e; echo first >README.md; git stash -q; echo second >new; git stash -qu; echo STASHED
        until [ -e go ]; do sleep 0.05; done; git stash pop -q; git stash pop -q; cat README.md new"""
    started = viva.run(script, repo=repo)
    run = until(lambda: viva.call("executions", task=started["task_id"]))[0]
    until(lambda: "STASHED" in viva.output(run["id"]))
    git(repo, "gc", "-q", "--prune=now")
    git(repo, "fsck")
    Path(run["work_location"]["path"], "go").touch()
    assert viva.wait(run["id"])["status"] == "completed" and "first\nsecond" in viva.output(run["id"])


def test_work_goes_from_a_run_to_a_merge_and_is_cleaned_away(which_git, viva, repo):
    first = viva.finish("echo a >a; git add a; git commit -qm a; echo loose >loose", repo=repo)
    second = viva.finish(
        "test -e loose && echo b >b && git add b && git commit -qm b", repo=repo, after=[first["task_id"]]
    )
    assert "+b" in viva.ctl("diff", second["task_id"]).stdout
    git(repo, "commit", "-q", "--allow-empty", "-m", "Move on")
    viva.call("deliver", id=first["task_id"], merge=True, uncommitted="include")
    viva.call("deliver", id=second["task_id"], merge=True)
    assert len(viva.call("worktree.clean")["removed"]) == 2 and (repo / "b").exists()
    git(repo, "fsck", "--strict")


@newest_only
def test_the_daemon_runs_no_hook_from_the_settings(which_git, viva, repo):
    ran = viva.root / "ran"
    git(repo, "config", "hook.mine.command", f'[ -n "$VIVA_TASK" ] || echo >>{ran}; :')
    for event in ("post-index-change", "reference-transaction", "post-checkout", "post-merge"):
        git(repo, "config", "--add", "hook.mine.event", event)
    task = viva.finish("echo a >a; git add a; git commit -qm a; echo loose >loose", repo=repo)["task_id"]
    assert viva.finish("test -e loose", repo=repo, after=[task])["status"] == "completed"
    viva.ctl("report")
    viva.ctl("diff", task)
    viva.call("deliver", id=task, merge=True, uncommitted="include")
    viva.call("worktree.clean")
    assert not ran.exists()
    git(repo, "commit", "-q", "--allow-empty", "-m", "The owner's git does")
    assert ran.exists()


@newest_only
def test_a_pre_push_from_the_settings_can_object_and_be_skipped(which_git, viva, repo):
    git(viva.root, "clone", "-q", "--bare", repo, "origin.git")
    git(repo, "remote", "add", "origin", viva.root / "origin.git")
    git(repo, "config", "hook.guard.command", "echo not on Fridays; false")
    git(repo, "config", "hook.guard.event", "pre-push")
    task = viva.finish("echo a >a; git add a; git commit -qm a", repo=repo)["task_id"]
    assert "not on Fridays" in viva.refused("deliver", id=task, no_pr=True).message
    viva.call("deliver", id=task, no_pr=True, no_verify=True)
    assert git(viva.root / "origin.git", "log", "-1", "--format=%s", f"viva/{task}/work") == "a"


@newest_only
def test_a_pre_commit_from_the_owners_own_settings_runs_in_a_run(which_git, viva, repo):
    lint = viva.owner_home / "lint"
    lint.write_text("#!/bin/sh\ntest ! -e bad\n")
    lint.chmod(0o755)
    with (viva.owner_home / ".gitconfig").open("a") as settings:
        settings.write('[hook "lint"]\ncommand = ~/lint\nevent = pre-commit\n')
    attempt = "touch bad; git add .; git commit -qm bad && exit 9; "
    mended = viva.finish(attempt + "git rm -qf bad; touch good; git add .; git commit -qm good", repo=repo)
    skipped = viva.finish(attempt + "git commit -qnm bad", repo=repo)
    assert mended["status"] == skipped["status"] == "completed"
    assert "was skipped" not in str(mended["evidence"]) and "was skipped" in str(skipped["evidence"])
