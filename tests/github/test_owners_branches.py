import shlex
from pathlib import Path

import pytest

from support.harness import git, make_repository
from vivad.model.check import as_written, command_in

SECRET = {"setup_env": ["TOKEN"], "env": {"TOKEN": "a-dummy-token"}}


def commit(name, text="new"):
    return f"echo {text} > {name} && git add {name} && git commit -qm 'feat: add {name}'"


def save(checkout, name, text="owner\n"):
    (checkout / name).parent.mkdir(parents=True, exist_ok=True)
    (checkout / name).write_text(text)
    git(checkout, "add", name)
    git(checkout, "commit", "-qm", f"feat: save {name}")


def more(viva, task, script, **options):
    return viva.wait(viva.call("dispatch", task=task, to="dev", prompt=script, **options))


def base_of(viva, task):
    return " ".join(viva.call("task.show", id=task)["base"])


@pytest.fixture
def remote(repo, tmp_path):
    git(tmp_path, "clone", "-q", "--bare", repo, tmp_path / "remote.git")
    git(repo, "remote", "add", "origin", tmp_path / "remote.git")
    git(repo, "fetch", "-q", "origin")
    git(tmp_path, "clone", "-q", tmp_path / "remote.git", tmp_path / "teammate")
    return tmp_path / "remote.git"


def test_the_folder_and_the_owners_instructions_reach_the_run_and_its_checks(viva, repo, tmp_path):
    save(repo, "packages/web/app.js")
    save(repo, ".gitignore", "CLAUDE.local.md\nbuild/\n")
    web = repo / "packages/web"
    for folder, name in ((repo, "CLAUDE.local.md"), (web, "CLAUDE.local.md"), (repo.parent, "CLAUDE.md")):
        (folder / name).write_text(f"rule of {folder.name}\n")
    (web / "build").mkdir()
    viva.call("repo.set", path=str(repo), check="test -e README.md")
    script = f"cat ../../CLAUDE.local.md $VIVA_BRIEF && {commit('a')}"
    own = viva.json("run", script, "--to", "dev", "--check", "test -e app.js", "--wait", cwd=web / "build")
    assert all(viva.output(own["id"]).count(f"rule of {each.name}\n") == 1 for each in (repo, web, repo.parent))
    assert more(viva, own["task_id"], "test -e app.js", check="test -e app.js")["success"]
    check = viva.finish(commit("b"), repo=repo, dir="packages/web")["check"]
    assert (check["passed"], check["command"]) == (True, "test -e README.md")
    assert "|| exit" not in viva.ctl("report").stdout
    viva.ctl("land", cwd=repo)
    assert (web / "a").exists() and (web / "b").exists()
    for wrong in ("..", "nowhere", ".git", "README.md"):
        assert viva.refused("run", text="true", to="dev", repo=[str(repo)], dir=wrong).code == "INVALID"


def test_a_write_task_says_that_it_does_not_start_on_the_owners_branch(viva, repo):
    git(repo, "worktree", "add", "-q", "-b", "feat/pay", pay := repo / ".trees/pay")
    (pay / "draft").write_text("x")
    said = viva.ctl("run", "true", "--to", "dev", cwd=pay).stdout
    assert "Base: main at " in said and "your checkout is on feat/pay" in said
    assert "your checkout is on feat/pay" in viva.ctl("task", "show", said.split()[1]).stdout
    assert viva.finish("git status -s | grep draft", repo=pay, mode="read_only")["success"]
    both = [str(make_repository(repo.parent / "other")), str(pay)]
    assert viva.wait(viva.call("run", text=f"cat '{pay}/draft'", to="dev", repo=both, mode="read_only"))["success"]


def test_a_named_branch_only_moves_forward_and_follows_the_owner(viva, repo, remote, tmp_path):
    teammate = tmp_path / "teammate"
    git(repo, "branch", "feat/x")
    git(teammate, "switch", "-qc", "feat/x")
    save(teammate, "theirs")
    git(teammate, "push", "-q", "origin", "feat/x")
    task = viva.finish(f"test -e theirs && {commit('a')}", repo=repo, branch="feat/x")["task_id"]
    assert git(repo, "diff", "--name-only", "main", "feat/x").split() == ["a", "theirs"]

    git(repo, "switch", "-q", "feat/x")
    save(repo, "mine")
    assert "worktree adopt" in viva.refused("run", text="true", to="dev", repo=[str(repo)], branch="feat/x").hint
    assert more(viva, task, f"test -e mine && {commit('b')}")["success"]
    assert "is checked out in" in base_of(viva, task) and git(repo, "status", "-s") == ""
    git(repo, "switch", "-q", "main")
    more(viva, task, commit("c"))
    assert "out of step" not in base_of(viva, task) and viva.call("task.show", id=task)["result"]["flags"] == []
    viva.call("deliver", id=task, no_pr=True)
    assert git(remote, "rev-parse", "feat/x") == (tip := git(repo, "rev-parse", "feat/x"))

    more(viva, task, f"git reset -q --hard main && {commit('d')}")
    assert git(repo, "rev-parse", "feat/x") == tip and "out of step" in base_of(viva, task)
    viva.finish(commit("e"), repo=repo, branch="new")
    assert git(repo, "diff", "--name-only", "main", "new") == "e"
    for wrong in ("main", "-x", "a..b", "viva/t/work"):
        assert viva.refused("run", text="true", to="dev", repo=[str(repo)], branch=wrong).code == "INVALID"


def test_an_adopted_worktree_loses_no_change_of_the_owners(viva, repo, tmp_path):
    save(repo, ".gitignore", "local\n")
    git(repo, "worktree", "add", "-q", "-b", "feat/pay", pay := tmp_path / "pay")
    save(pay, "pay")
    (pay / "draft").write_text("one\n")
    (pay / "local").write_text("mine\n")
    task = viva.call("worktree.adopt", path=str(pay))["task_id"]
    assert more(viva, task, "grep one draft", mode="read_only")["work_location"]["path"] == str(pay)
    more(viva, task, "echo x > local && git add -f local draft && git commit -qm x")
    assert "would be overwritten" in base_of(viva, task) and (pay / "local").read_text() == "mine\n"

    (pay / "local").unlink()
    (pay / "draft").write_text("two\n")
    more(viva, task, "echo three > draft && git commit -qam y")
    assert "changed in both" in base_of(viva, task) and (pay / "draft").read_text() == "two\n"
    (pay / "draft").write_text("one\n")
    more(viva, task, "true")
    assert (pay / "draft").read_text() == "three\n" and git(pay, "status", "-s") == ""

    save(pay, "later")
    (pay / "pay").unlink()
    (pay / "notes").write_text("mine\n")
    assert more(viva, task, "test -e later && ! test -e pay && git commit -qam z")["success"]
    viva.ctl("land", task)
    assert (repo / "later").exists() and not (repo / "notes").exists() and git(pay, "status", "-s") == "?? notes"
    assert git(pay, "branch", "--show-current") == "feat/pay"


def test_a_bare_repositorys_worktree_is_read_where_it_is(viva, repo, tmp_path):
    git(tmp_path, "clone", "-q", "--bare", repo, bare := tmp_path / "shop/.bare")
    (bare.parent / ".git").write_text("gitdir: ./.bare\n")
    git(bare, "worktree", "add", "-q", "-b", "feat/pay", pay := bare.parent / "pay")
    (pay / "README.md").write_text("draft\n")
    assert viva.finish("git diff | grep +draft", repo=pay, mode="read_only")["success"]
    task = viva.call("worktree.adopt", path=str(pay))["task_id"]
    assert more(viva, task, "git commit -qam done")["success"]
    assert (git(pay, "log", "-1", "--format=%s"), git(pay, "status", "-s")) == ("done", "")


def test_the_owners_uncommitted_files_outlast_a_run_that_drops_them(viva, repo, tmp_path):
    git(repo, "worktree", "add", "-q", "-b", "feat/pay", pay := tmp_path / "pay")
    save(pay, "pay")
    (pay / "pay").write_text("an evening's work\n")
    (pay / "draft").write_text("mine\n")
    task = viva.call("worktree.adopt", path=str(pay))["task_id"]
    more(viva, task, "git reset -q --hard && git clean -fdq")
    git(repo, "gc", "-q", "--prune=now")
    kept = git(pay, "for-each-ref", "--format=%(refname)", f"refs/viva/replaced/{task}")
    git(pay, "restore", "--source", kept, ".")
    assert [(pay / name).read_text() for name in ("pay", "draft")] == ["an evening's work\n", "mine\n"]


def test_hooks_on_branch_names_and_messages_hold_and_a_later_run_sees_the_new_base(viva, repo, remote, tmp_path):
    hooks = {
        "pre-commit": "git branch --show-current | grep -q ^feat/",
        "commit-msg": 'grep -q "^feat: " "$1"',
        "pre-push": "! grep -v ' refs/heads/feat/'",
    }
    for name, script in hooks.items():
        (repo / ".git/hooks" / name).write_text(f"#!/bin/sh\n{script}\n")
        (repo / ".git/hooks" / name).chmod(0o755)
    git(repo, "config", "merge.ff", "only")
    assert viva.refused("repo.set", path=str(repo), branch_prefix="a b").code == "INVALID"
    viva.ctl("repo", "set", repo, "--branch-prefix", "feat/")
    run = viva.finish(commit("a"), repo=repo)
    task = run["task_id"]
    assert run["success"] and run["work_location"]["branch"] == f"feat/viva/{task}/work"

    save(tmp_path / "teammate", "theirs")
    git(tmp_path / "teammate", "push", "-q")
    assert more(viva, task, "grep 'use origin/main' $VIVA_BRIEF && git rebase origin/main && test -e theirs")["success"]
    viva.call("deliver", id=task, no_pr=True)
    viva.ctl("land", task)
    assert git(repo, "log", "-2", "--format=%s").splitlines() == ["feat: add a", "feat: save theirs"]
    assert git(repo, "branch", "--list", "feat/*") == ""


def test_every_run_is_told_which_name_of_its_base_is_stale(viva, repo, remote, tmp_path):
    save(tmp_path / "teammate", "theirs")
    git(tmp_path / "teammate", "push", "-q")
    first = viva.finish(f"cat $VIVA_BRIEF && {commit('a')}", repo=repo)
    assert "`git merge origin/main`" in viva.output(first["id"])
    save(repo, "mine")
    assert "have parted" in viva.output(more(viva, first["task_id"], "cat $VIVA_BRIEF")["id"])
    git(repo, "merge", "-q", "--no-edit", "origin/main")
    assert "origin/main is stale" in viva.output(more(viva, first["task_id"], "cat $VIVA_BRIEF")["id"])


@pytest.mark.parametrize("folder", ["..", "../..", "web", "my 项目/it's"])
def test_a_check_is_shown_as_it_was_written(folder):
    own, elsewhere = "cd x || exit; echo 'a' && sh -c 'b'", command_in("/other/repository", "make test")
    assert [as_written(each) for each in (command_in(folder, own), own, elsewhere)] == [own, own, elsewhere]
    joined = [
        " && ".join(f"sh -c {shlex.quote(it)}" for it in (first, own)) for first in (command_in(folder, own), own)
    ]
    assert as_written(joined[0]) == joined[1]


@pytest.mark.parametrize("change", [("branch", "-m"), ("switch", "-qc")])
def test_the_owners_name_for_a_tasks_branch_is_followed(viva, repo, remote, change):
    run = viva.finish(commit("a"), repo=repo)
    task, path = run["task_id"], Path(run["work_location"]["path"])
    git(path, *change, "feat/tea")
    save(path, "mine")
    assert more(viva, task, commit("b"))["success"]
    assert git(repo, "diff", "--name-only", "main", "feat/tea").split() == ["a", "b", "mine"]
    assert viva.call("task.show", id=task)["result"]["state"] == "ready"
    viva.call("deliver", id=task, no_pr=True)
    assert git(remote, "rev-parse", "feat/tea") == git(repo, "rev-parse", "feat/tea")


def test_a_branch_that_a_run_has_switched_to_is_not_moved(viva, repo):
    git(repo, "branch", "release")
    task = viva.finish("true", repo=repo, check="git switch release")["task_id"]
    more(viva, task, f"git switch viva/{task}/work && {commit('a')}")
    assert git(repo, "rev-parse", "release") == git(repo, "rev-parse", "main")


def test_a_members_commit_on_a_named_branch_does_not_pass_for_the_owners(viva, repo):
    viva.call("repo.set", path=str(repo), setup="echo ${TOKEN:+had} > .had", **SECRET)
    (repo / ".git/info/exclude").write_text(".had\n")
    first = viva.finish(f"grep had .had && {commit('key', 'ghp_' + 'a1B2c3' * 6)}", repo=repo, branch="feat/x")
    second = viva.finish(f"! grep had .had && {commit('b')}", repo=repo, branch="feat/x")
    assert first["success"] and second["success"]
    assert [viva.call("task.show", id=run["task_id"])["result"]["state"] for run in (first, second)] == ["held"] * 2


def test_tasks_follow_a_repository_that_was_moved(viva, repo, tmp_path):
    viva.call("repo.set", path=str(repo), check="test -e a")
    task = viva.finish(f"{commit('a')}; echo x > loose", repo=repo)["task_id"]
    other = make_repository(tmp_path / "other")
    assert "still a repository" in viva.refused("repo.move", old=str(repo), new=str(other)).message
    new = repo.rename(tmp_path / "新 place")
    assert "repo move" in viva.refused("diff", id=task).hint
    assert viva.refused("repo.move", old=str(repo), new=str(other)).code == "INVALID"
    assert viva.json("repo", "move", repo, new)["check"] == "test -e a"
    assert "loose" in viva.call("diff", id=task)[0]["patch"]
    assert viva.wait(viva.call("continue", id=task, text=commit("loose")))["check"]["passed"]
    viva.call("deliver", id=task, merge=True)
    assert (new / "loose").exists() and [each["id"] for each in viva.call("task.list", repo=str(new))] == [task]


def test_commits_that_the_owner_took_off_the_branch_are_not_delivered(viva, repo, remote, tmp_path):
    git(repo, "worktree", "add", "-q", "-b", "feat/pay", pay := tmp_path / "pay")
    save(pay, "password")
    task = viva.call("worktree.adopt", path=str(pay))["task_id"]
    more(viva, task, commit("a"))
    git(pay, "rebase", "-q", "--onto", "main", "HEAD^")
    result, report = viva.call("task.show", id=task)["result"], viva.call("report")
    assert (result["state"], [flag["kind"] for flag in result["flags"]]) == ("held", ["dropped_commits"])
    assert not report["ready"] and "Go on from my branch" in report["held"][0]["remedies"][0]
    for refusal in (viva.refused("deliver", id=task, no_pr=True), viva.refused("land", ids=[task])):
        assert "taken off feat/pay" in refusal.message
    more(viva, task, "true")
    viva.call("deliver", id=task, no_pr=True)
    assert git(remote, "log", "--format=%s", "main..feat/pay") == "feat: add a"


def test_adopted_work_is_proven_without_the_uncommitted_files_that_land_leaves_out(viva, repo, tmp_path):
    git(repo, "worktree", "add", "-q", "-b", "feat/pay", pay := tmp_path / "pay")
    (pay / "helper").write_text("mine\n")
    (pay / "notes").write_text("mine\n")
    viva.call("repo.set", path=str(repo), check="test ! -e a || test -e helper")
    task = viva.call("worktree.adopt", path=str(pay))["task_id"]
    assert more(viva, task, commit("a"))["success"]
    viva.ctl("wait", task, code=1)
    assert viva.call("task.show", id=task)["result"]["held_by"] == ["integration"]
    assert "without the uncommitted files" in viva.ctl("report").stdout
    more(viva, task, "git add helper && git commit -qm helper")
    viva.ctl("wait", task)
    assert viva.call("task.show", id=task)["result"]["proven"]
    viva.member("rev", "reviewer")
    viva.wait(viva.call("dispatch", task=task, to="rev", mode="read_only", prompt="vivactl review pass Fine"))
    assert [flag["kind"] for flag in viva.call("report")["held"][0]["flags"]] == ["reviewed_uncommitted"]
    viva.ctl("approve", task)
    viva.ctl("land", task)
    assert (repo / "helper").exists() and not (repo / "notes").exists()


def test_each_squashed_delivery_adds_one_commit_to_a_branch_that_was_there(viva, repo, remote):
    git(repo, "push", "-q", "origin", "main:feat/x")
    task = viva.finish(f"{commit('a')} && {commit('b')}", repo=repo, branch="feat/x")["task_id"]
    viva.call("deliver", id=task, no_pr=True, squash=True, message="first")
    more(viva, task, commit("c"))
    assert "--squash again" in viva.refused("deliver", id=task, no_pr=True).hint
    for _ in range(2):
        viva.call("deliver", id=task, no_pr=True, squash=True, message="second")
    assert git(remote, "log", "--format=%s", "--name-only", "main..feat/x").split() == [
        "second",
        "c",
        "first",
        "a",
        "b",
    ]


def test_the_repositorys_check_is_never_run_below_its_top(viva, repo):
    save(repo, "packages/web/app.js")
    viva.call("repo.set", path=str(repo), check="test ! -e ./bad")
    task = viva.finish(f"cd ../.. && {commit('bad')}", repo=repo, dir="packages/web")["task_id"]
    viva.ctl("check", task, code=1)
    linked = more(viva, task, "cd ../.. && mkdir -p a/b && mv packages/web a/b && ln -s ../a/b/web packages")
    assert not linked["success"] and "has become a link" in linked["check"]["output_tail"]
