"""The diff, the check and the report all speak of the commit that would be delivered."""

import os
import re
from pathlib import Path

from support.harness import git, until

COMMIT = "git add -A && git commit -qm Work"


def result(viva, run):
    return viva.call("task.show", id=run["task_id"])["result"]


def entry(viva, run, section):
    return next(each for each in viva.call("report")[section] if each["id"] == run["task_id"])


def folder(run):
    return Path(run["work_location"]["path"])


def test_the_commit_is_checked_wherever_head_was_left(viva, repo):
    script = f"touch broken; {COMMIT}; git checkout -q --detach HEAD~1; echo 1 > loose"
    run = viva.finish(script, repo=repo, check="test -e loose && test -e broken && exit 7")
    assert (run["check"]["exit_code"], result(viva, run)["state"]) == (7, "failed")
    assert git(folder(run), "status", "--porcelain", "--branch") == f"## viva/{run['task_id']}/work\n?? loose"
    [shown] = viva.call("diff", id=run["task_id"], stat=True)
    assert [file["path"] for file in shown["files"]] == ["broken", "loose"]
    assert shown["commit"] == run["evidence"][0]["commit"] == result(viva, run)["commit"]
    assert "+1 -0  loose" in viva.ctl("diff", run["task_id"], "--stat").stdout


def test_commits_left_elsewhere_are_named_and_kept(viva, repo):
    def away(how, then="true"):
        script = f"own=$(git branch --show-current); git switch -q {how}; echo $own > aside; {COMMIT}"
        return viva.finish(f"{script}; git switch -q $own; {then}", repo=repo)

    for run in (away("--detach"), away("-c viva/$VIVA_TASK/side")):
        [commit] = run["evidence"][0]["elsewhere"]
        assert run["changed"] and git(repo, "rev-parse", f"refs/viva/kept/{run['task_id']}/{commit[:10]}") == commit
        assert [flag["commit"] for flag in result(viva, run)["flags"]] == [commit]
        assert commit[:10] in entry(viva, run, "questions")["why"]
        assert commit[:10] in viva.ctl("why", run["task_id"]).stdout
    beside = away("--detach", f"touch real; {COMMIT}; git commit -q --amend -m Better")
    assert [flag["kind"] for flag in entry(viva, beside, "ready")["flags"]] == ["commits_elsewhere"]
    assert result(viva, away("--detach", "git cherry-pick HEAD@{1}"))["flags"] == []


def test_a_run_that_ends_on_main_leaves_it_free(viva, repo):
    git(repo, "switch", "-qc", "mine")
    run = viva.finish("git checkout -q main", repo=repo)
    assert run["success"]
    git(repo, "switch", "-q", "main")
    (repo / "later").touch()
    git(repo, "add", ".")
    git(repo, "commit", "-qm", "Later")
    assert entry(viva, run, "done")["state"] == "nothing"


def test_the_owners_commits_are_no_runs_evidence(viva, repo):
    first = viva.finish(f"touch a; {COMMIT}", repo=repo)
    for start in ("true", "detach"):
        if start == "detach":
            git(folder(first), "switch", "-q", "--detach")
        (folder(first) / start).touch()
        git(folder(first), "add", ".")
        git(folder(first), "commit", "-qm", "By hand")
        assert result(viva, first)["commit"] == git(folder(first), "rev-parse", "HEAD")
        idle = viva.wait(viva.call("dispatch", task=first["task_id"], to="dev", prompt="true"))
        assert (idle["changed"], idle["evidence"][0]["commits"]) == (False, [])
    assert len(viva.events("worktree.changed")) == 2


def test_what_a_check_writes_is_no_part_of_the_work(viva, repo):
    check = "echo 1 > coverage.out; echo formatted > a"
    run = viva.finish(f"echo 1 > a; {COMMIT}", repo=repo, check=check)
    assert result(viva, run)["commit"] == git(folder(run), "rev-parse", "HEAD")
    assert not entry(viva, run, "ready")["warnings"]
    (folder(run) / "by-hand").touch()
    assert entry(viva, run, "ready")["stale"]
    assert [file["path"] for file in viva.call("diff", id=run["task_id"])[0]["files"]] == ["a", "by-hand"]
    assert "formatted" not in viva.call("diff", id=run["task_id"])[0]["patch"]
    assert result(viva, viva.finish("true", repo=repo, check=check))["state"] == "nothing"


def test_reading_writes_nothing_to_the_repository(viva, repo):
    runs = [viva.finish(f"echo {text} > README.md; {COMMIT}", repo=repo) for text in "ab"]
    with (folder(runs[0]) / "big").open("wb") as big:
        big.write(os.urandom(1000))
        big.truncate(100 << 20)

    def files():
        return {path: path.stat().st_size for path in (repo / ".git").rglob("*") if path.is_file()}

    before = files()
    held = entry(viva, runs[0], "held")
    viva.call("diff", id=runs[0]["task_id"])
    assert result(viva, runs[0])["state"] == "held" and held["changes"][0]["files_changed"] == 2
    assert files() == before
    text = viva.ctl("report").stdout
    assert "large file" in text and f"vivactl approve {runs[0]['task_id']}" in text
    assert "1 ready to merge, 1 held" in text and "nothing was tested" in text and "vivactl land" in text


def test_the_report_shows_what_a_merge_brings(viva, repo):
    (repo / "bad").touch()
    git(repo, "add", ".")
    git(repo, "commit", "-qm", "Bad")
    run = viva.finish(f"touch good; {COMMIT}", repo=repo)
    git(repo, "reset", "-q", "--hard", "HEAD~1")
    assert entry(viva, run, "held")["changes"][0]["files_changed"] == 2


def test_a_conflict_in_the_forecast_holds_the_task_everywhere(viva, repo):
    first, second = (viva.finish(f"echo {text} > README.md; {COMMIT}", repo=repo) for text in "ab")
    held = entry(viva, second, "held")
    assert held["trials"][0]["proof"]["clashes_with"] == [first["task_id"]] and held["deliver"] is None
    assert [result(viva, run)["state"] for run in (first, second)] == ["ready", "held"]
    assert f"{first['task_id']} in README.md" in viva.ctl("why", second["task_id"]).stdout
    viva.call("task.close", id=first["task_id"])
    assert entry(viva, second, "ready")


def test_the_report_and_why_tell_what_the_integration_found(viva, repo, tmp_path):
    viva.call("repo.set", path=str(repo), check="! ls a b || { echo both are here; false; }")
    first, second = (viva.finish(f"touch {name}; {COMMIT}", repo=repo) for name in "ab")
    viva.ctl("wait", "--all", code=None)
    assert entry(viva, first, "ready")["proven"] and entry(viva, second, "held")["held_by"] == ["integration"]
    viva.ctl("report", "--html", tmp_path / "page.html")
    texts = viva.ctl("report", env={"COLUMNS": "300"}).stdout, (tmp_path / "page.html").read_text()
    for text in (*texts, viva.ctl("why", second["task_id"]).stdout):
        assert f"together with task {first['task_id']}" in text and f"vivactl continue {second['id']}" in text
        assert re.search("(?<!echo )both are here", text)
    assert all("Proven: " in text for text in texts) and "vivactl land" in viva.ctl("why", first["task_id"]).stdout

    viva.call("repo.set", path=str(repo), check="false")
    blamed = viva.finish(f"touch c; {COMMIT}", repo=repo)
    viva.ctl("wait", "--all", code=None)
    assert entry(viva, blamed, "failed")["trials"][0]["proof"]["outcome"] == "base_fails"
    assert "The base fails too" in viva.ctl("why", blamed["task_id"]).stdout


def test_a_start_frees_the_old_objects_that_nothing_needs(viva, repo):
    run = viva.finish("echo first > a", repo=repo)

    def stored():
        name = git(folder(run), "hash-object", "a")
        return next(viva.home.glob(f"git/*/objects/{name[:2]}/{name[2:]}"))

    first = stored()
    (folder(run) / "a").write_text("second\n")
    commit, second = result(viva, run)["commit"], stored()
    viva.kill()
    for path in viva.home.glob("git/*/objects/??/*"):
        os.utime(path, (0, 0))
    viva.start()
    until(lambda: not first.exists())
    assert second.exists() and result(viva, run)["commit"] == commit
