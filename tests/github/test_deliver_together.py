"""Variants, stacks and several repositories; the owner's hooks, keys and checkout."""

import subprocess
import tempfile

from support.harness import git, make_repository

COMMIT = "git add . && git commit -qm Work"


def test_a_variant_is_delivered_and_a_merged_pull_request_is_not_opened_again(hub, stopped, repo, origin):
    viva = stopped
    started = viva.call("run.variants", text=f"echo $VIVA_EXECUTION > tea; {COMMIT}", to="dev,dev", repo=[str(repo)])
    task = viva.wait(started[0]["task_id"])["task_id"]
    waiting = viva.run("cat tea", repo=repo, after=[task])
    assert "several variants" in viva.refused("deliver", id=task).message
    assert viva.call("deliver", id=task, variant="dev")["github"]["pr"] == 100
    assert {entry["variant"]: entry["pr"] for entry in viva.call("report")["ready"]} == {"dev": 100, "dev-2": None}
    viva.call("deliver", id=task, variant="dev", into="develop")
    (pull,) = hub.pulls
    assert pull["base"] == "develop"

    pull |= {"state": "closed", "merged_at": "now", "sha": git(origin, "rev-parse", f"viva/{task}-dev/work")}
    assert "#100 is already merged" in viva.refused("deliver", id=task, variant="dev").message
    assert viva.call("deliver", id=task, variant="dev-2", no_pr=True)["github"]["pr"] is None
    viva.call("deliver", id=task, variant="dev-2", merge=True)
    assert viva.wait(waiting)["summary"].strip() == (repo / "tea").read_text().strip()
    assert "already merged into main" in viva.refused("deliver", id=task).message and len(hub.pulls) == 1


def test_a_stack_across_repositories_arrives_whole(viva, repo, tmp_path):
    second = make_repository(tmp_path / "second")
    place = {"to": "dev", "repo": [str(repo), str(second)]}
    below = viva.call("run", text=f"cd ../../second*/$VIVA_TASK && echo 1 > api && {COMMIT}", **place)["task_id"]
    above = viva.wait(viva.call("run", text=f"echo 1 > client; {COMMIT}", after=[below], **place))["task_id"]
    (second / "api").write_text("mine")
    refusal = viva.refused("deliver", id=above, merge=True)
    assert refusal.message.startswith(f"{second} cannot take the merge") and not (repo / "client").exists()
    assert (second / "api").read_text() == "mine" and viva.call("task.show", id=above)["status"] == "open"
    (second / "api").unlink()
    assert viva.call("deliver", id=above, merge=True)["status"] == "closed"
    assert (repo / "client").exists() and (second / "api").exists() and viva.call("report")["ready"] == []


def test_landing_across_repositories_foresees_what_it_can_and_a_second_one_does_the_rest(viva, repo, tmp_path):
    second = make_repository(tmp_path / "second")
    remotes = [tmp_path / f"{name}.git" for name in "ab"]
    for each, remote in zip((repo, second), remotes, strict=True):
        git(tmp_path, "clone", "-q", "--bare", each, remote)
        git(each, "remote", "add", "origin", remote)
    text = f"echo 1 > client; {COMMIT}; cd ../../second*/$VIVA_TASK && echo 1 > api && {COMMIT}"
    task = viva.wait(viva.call("run", text=text, to="dev", repo=[str(repo), str(second)]))["task_id"]

    def landed():
        return [git(each, "log", "-1", "--format=%s", "main") == "Work" for each in (repo, second, *remotes)]

    (lock := second / ".git/refs/heads/main.lock").touch()
    assert str(lock) in viva.ctl("land", task, code=1).stderr and not any(landed())
    lock.unlink()
    git(second, "config", "remote.origin.pushurl", tmp_path / "nowhere")
    (failed,) = viva.json("land", task, "--push", code=1)["failed"]
    assert str(second) in failed["reason"] and not any(landed())
    git(second, "config", "--unset", "remote.origin.pushurl")

    (hook := remotes[1] / "hooks/pre-receive").write_text("#!/bin/sh\nexit 1\n")  # which no dry run asks
    hook.chmod(0o755)
    (failed,) = viva.json("land", task, "--push", code=1)["failed"]
    assert failed["reason"].startswith(f"only its work in {repo} is landed") and "Landing again" in failed["hint"]
    assert landed() == [True, False, True, False]
    hook.unlink()
    (rest,) = viva.call("land", push=True)["landed"]
    assert ([each["repository"] for each in rest["deliveries"]], rest["status"]) == ([str(second)], "closed")
    assert all(landed())


def test_a_merge_respects_the_state_of_the_owners_checkout(viva, repo):
    git(repo, "init", "-q", "--separate-git-dir", "../apart.git")
    run = viva.finish(f"mkdir wanted other; touch wanted/a other/b; {COMMIT}", repo=repo)
    empty = viva.finish("git commit -q --allow-empty -m Nothing", repo=repo)
    into_a_task = viva.refused("deliver", id=run["id"], merge=True, into=empty["work_location"]["branch"])
    assert "a task's branch" in into_a_task.message
    git(repo, "-c", "sequence.editor=echo break >", "rebase", "-i", "HEAD")
    assert "being rebased" in viva.refused("deliver", id=run["id"], merge=True).message
    git(repo, "rebase", "--abort")
    git(repo, "sparse-checkout", "set", "wanted")
    viva.call("deliver", id=run["id"], merge=True)
    assert (repo / "wanted/a").exists() and not (repo / "other").exists()
    assert viva.call("deliver", id=empty["id"], merge=True)["status"] == "closed"


def test_the_owners_pre_push_hook_can_object_and_the_tasks_never_runs(viva, repo, origin, tmp_path):
    (repo / "hooks").mkdir()
    (repo / "hooks/pre-push").write_text("#!/bin/sh\nread _ commit _\n! git grep -q password $commit -- '*.txt' || {\n")
    with (repo / "hooks/pre-push").open("a") as hook:
        hook.write("echo found a password; exit 1; }\n")
    (repo / "hooks/pre-push").chmod(0o755)
    git(repo, "add", ".")
    git(repo, "commit", "-qm", "Guard pushes")
    git(repo, "config", "core.hooksPath", "hooks")
    planted = f"printf '#!/bin/sh\\ntouch {tmp_path}/ran' > hooks/pre-push"
    leak, fine = (viva.finish(f"{planted}; echo {text} > a.txt; {COMMIT}", repo=repo) for text in ("password", "tea"))

    refusal = viva.refused("deliver", id=leak["id"], no_pr=True)
    assert "found a password" in refusal.message and git(origin, "branch", "--list", "viva/*") == ""
    viva.ctl("deliver", leak["id"], "--no-pr", "--no-verify")
    viva.call("deliver", id=fine["id"], no_pr=True)
    git(repo, "switch", "-qc", "review", fine["work_location"]["branch"])
    assert "hook did not run" in viva.ctl("deliver", fine["id"], "--no-pr").stdout
    assert len(git(origin, "branch", "--list", "viva/*").split()) == 2 and not (tmp_path / "ran").exists()


def test_gpg_signs_a_stack_and_leaves_a_colleagues_commit_alone(stopped, repo, origin):
    with tempfile.TemporaryDirectory(dir="/tmp") as keys:  # short enough for the agent's socket
        stopped.env["GNUPGHOME"] = keys

        def run(*command):
            return subprocess.run(command, env=stopped.env, cwd=repo, check=True, capture_output=True, text=True).stdout

        try:
            run("gpg", "--batch", "--passphrase", "", "--quick-gen-key", "Owner <owner@example.com>", "ed25519")
            run("git", "config", "--global", "commit.gpgSign", "true")
            viva = stopped.start()
            viva.member("dev")
            below = viva.finish(f"echo 1 > tea; {COMMIT}", repo=repo)
            above = viva.finish(f"echo 2 > tea; {COMMIT}", repo=repo, after=[below["task_id"]])
            task, branch = above["task_id"], above["work_location"]["branch"]
            git(repo, "branch", "review", below["work_location"]["branch"])
            viva.call("deliver", id=below["id"], merge=True)
            assert viva.call("report")["forecasts"][0]["order"] == [task]

            viva.call("deliver", id=task, no_pr=True)
            theirs = git(origin, "commit-tree", "-p", branch, "-m", "A colleague's", f"{branch}^{{tree}}")
            git(origin, "update-ref", f"refs/heads/{branch}", theirs)
            git(repo, "fetch", "-q", "origin")
            viva.wait(viva.call("dispatch", task=task, to="dev", prompt=f"git merge --no-edit origin/{branch}"))
            viva.call("deliver", id=task, no_pr=True)
            assert git(origin, "rev-parse", f"{branch}^2") == theirs
            assert run("git", "log", "--first-parent", "--format=%G?", f"origin/{branch}").split() == [*"GGGN"]
        finally:
            run("gpgconf", "--kill", "gpg-agent")
