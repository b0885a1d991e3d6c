"""What the owner does to finished work, such as merging, tagging and tidying, must not lose it or mislead."""

import shutil

import pytest

from support.harness import git, make_repository, until

COMMIT = "git add -A; git commit -qm work"


@pytest.fixture
def app(tmp_path):
    return make_repository(tmp_path / "app")


def branch(run):
    return run["work_location"]["branch"]


def clean(viva, *runs):
    """Close and clean these tasks, and say which went."""
    ids = [run["task_id"] for run in runs]
    for id in ids:
        viva.call("task.close", id=id)
    removed = {each["task_id"] for each in viva.call("worktree.clean", ids=ids)["removed"]}
    return [id in removed for id in ids]


def test_only_a_real_merge_lets_a_worktree_go(viva, app, tmp_path):
    git(app, "clone", "-q", "--bare", ".", "../origin.git")
    git(app, "remote", "add", "origin", "../origin.git")
    git(app, "push", "-q", "origin", "main:develop")
    looked_at = viva.finish(f"touch a; {COMMIT}", repo=app, base="HEAD")
    empty = viva.finish("git commit -q --allow-empty -m 'What I found'", repo=app)
    on_server = viva.finish(f"touch b; {COMMIT}", repo=app)
    locally = viva.finish(f"touch c; {COMMIT}", repo=app, base="origin/develop")
    git(tmp_path / "origin.git", "fetch", "-q", app, f"{branch(on_server)}:main")
    git(app, "branch", "develop", branch(locally))
    git(app, "switch", "-q", "--detach", branch(looked_at))
    assert clean(viva, looked_at, empty, on_server, locally) == [False, False, True, True]


def test_later_work_finds_results_that_were_cleaned_away(viva, app):
    def finish(script, *after, **options):
        return viva.finish(script, repo=app, after=[run["task_id"] for run in after], **options)

    first = finish("seq 9 >loose")
    idle, edited = finish("true", first), finish(f"echo 10 >>loose; {COMMIT}", first)
    assert clean(viva, idle) == [True]
    assert finish("tail -1 loose", idle)["summary"] == "9"
    made = int(git(app, "log", "-1", "--format=%ct", branch(edited)))
    until(lambda: int(git(app, "var", "GIT_COMMITTER_IDENT").split()[-2]) > made)  # a later second
    other = finish(f"touch other; {COMMIT}", first)
    assert finish("test -e other && tail -1 loose", edited, other)["summary"] == "10"

    git(app, "tag", "v1")
    fix, by_hand = finish(f"touch fix; {COMMIT}", base="v1"), finish(f"touch hand; {COMMIT}")
    git(app, "merge", "-q", "--no-edit", branch(fix), branch(by_hand))
    git(app, "worktree", "remove", by_hand["work_location"]["path"])
    git(app, "branch", "-d", branch(by_hand))
    assert clean(viva, fix) == [True]
    assert finish("test -e fix", fix)["success"] and finish("test -e hand", by_hand)["success"]

    shutil.rmtree(first["work_location"]["path"])
    refusal = viva.refused("run", text="true", to="dev", repo=[str(app)], after=[first["task_id"]])
    assert "left uncommitted files" in refusal.message


def test_the_losing_variant_does_not_take_the_winners_place(viva, app):
    script = f"git branch --show-current >which; {COMMIT}"
    winner, _ = (viva.wait(each) for each in viva.call("run.variants", text=script, to="dev,dev", repo=[str(app)]))
    git(app, "merge", "-q", branch(winner))
    assert clean(viva, winner) == [True]
    later = viva.run("cat which", repo=app, after=[winner["task_id"]])
    assert "pick a variant" in later["waiting"]
    viva.call("variants.pick", id=winner["task_id"], variant="dev")
    assert viva.wait(later)["summary"] == viva.call("diff", id=winner["task_id"])[0]["branch"] == branch(winner)


def test_evidence_is_of_this_run_and_survives_the_owners_branches(viva, app):
    viva.call("repo.set", path=str(app), setup="mkdir made; echo 1 >made/by-setup; touch made/more")
    task = viva.finish("true", repo=app)["task_id"]

    def again(script):
        return viva.wait(viva.call("dispatch", task=task, to="dev", prompt=script))

    scripts = ("git status", "echo 2 >made/by-setup", "true", "mv made moved", "rm moved/more", "rm README.md", "true")
    assert [again(script)["changed"] for script in scripts] == [False, True, False, True, True, True, False]
    assert viva.call("task.show", id=task)["outputs"][0]["changed"]
    git(app, "branch", "to-review", branch(again(COMMIT)))
    again(f"touch second; {COMMIT}")
    assert viva.call("task.show", id=task)["outputs"][0]["commits_total"] == 2
    assert viva.call("diff", id=task)[0]["files_changed"] == 3

    viva.call("config.set", key="sandbox", value="off")
    (strayed,) = again(f"git switch -qc feature; touch third; {COMMIT}")["evidence"]
    assert strayed["changed"] and strayed["commits_total"] == 1 and "not on viva/" in strayed["note"]


def test_a_checkout_that_was_stopped_is_not_taken_for_work(viva, app, tmp_path):
    (app / ".git/info/attributes").write_text("README.md filter=slow\n")
    git(app, "config", "filter.slow.smudge", f"touch {tmp_path}/started; sleep 60")
    viva.call("queue.pause")
    run = viva.run("true", repo=app)
    viva.call("queue.resume")
    until(lambda: (tmp_path / "started").exists() and git(app, "branch", "--list", "viva/*"))  # made side by side
    viva.call("stop", id=run["task_id"])
    assert [each["state"] for each in viva.call("worktree.list")] == ["unchanged"]
    assert viva.call("diff", id=run["task_id"])[0]["files_changed"] == 0
    assert clean(viva, run) == [True] and not any((app / ".git/viva").iterdir())


def test_head_is_where_the_owner_stood_when_asking(viva, app, tmp_path):
    linked = tmp_path / "linked"
    git(app, "worktree", "add", "-q", "-b", "feature", linked)
    git(linked, "commit", "-q", "--allow-empty", "-m", "On the feature")
    viva.call("queue.pause")
    run = viva.json("run", "git log -1 --format=%s", "--to", "dev", "--base", "HEAD", cwd=linked)
    git(linked, "switch", "-q", "--detach", "main")
    viva.call("queue.resume")
    assert viva.wait(run)["summary"] == "On the feature"
    assert viva.call("worktree.list")[0]["base_ref"] == "feature"
