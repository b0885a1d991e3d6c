"""Work that succeeded and still is not what it seems."""

import shutil
from contextlib import closing
from pathlib import Path

from support.harness import git, make_repository, until
from vivad.model.report import Report
from vivad.report import night
from vivad.store.database import read_only

SECTIONS = ("questions", "ready", "held", "failed", "working", "done")
COMMIT = "git add . && git commit -qm Work"


def entries(viva):
    report = viva.call("report")
    return {entry["id"]: entry | {"section": section} for section in SECTIONS for entry in report[section]}


def again(viva, run, script, **options):
    return viva.wait(viva.call("dispatch", task=run["task_id"], to="dev", prompt=script, **options))


def test_a_check_vouches_only_for_what_it_saw(viva, repo):
    def work(script, check="true"):
        run = viva.finish(script, repo=repo, check=check)
        return run, Path(run["work_location"]["path"])

    edited, edited_at = work(f"echo 1 > a; {COMMIT}")
    loose, loose_at = work("echo 1 > b")
    deleted, deleted_at = work("echo 1 > c; echo 1 > d")
    committed, committed_at = work("echo 1 > e; rm README.md", check="echo cache > made-by-the-check")
    ignored, _ = work(f"echo 1 > f; {COMMIT}", check="false")
    mended, _ = work(f"echo 1 > g; {COMMIT}", check="false")
    again(viva, ignored, "true")
    again(viva, mended, f"echo 2 > g; {COMMIT}")
    (edited_at / "a").write_text("2\n")
    git(edited_at, "commit", "-qam", "By hand")
    (loose_at / "b").write_text("2\n")
    (deleted_at / "c").unlink()
    git(committed_at, "add", ".")
    git(committed_at, "commit", "-qm", "By hand")

    found = entries(viva)
    standing = [
        (found[run["task_id"]]["section"], found[run["task_id"]]["stale"])
        for run in (edited, loose, deleted, mended, committed, ignored)
    ]
    assert standing == [*[("ready", True)] * 4, ("ready", False), ("failed", False)]
    text = viva.ctl("report").stdout
    assert "5 ready to merge (4 with a warning)" in text and "check failed on an earlier version: false" in text
    assert f"vivactl deliver {loose['task_id']} --merge --uncommitted include" in text and "would bring nothing" in text
    said = viva.ctl("deliver", mended["task_id"], "--merge").stdout
    assert "The check FAILED, on files that may differ" in said


def test_what_is_merged_broken_or_built_on_sand(viva, repo, tmp_path):
    git(repo, "tag", "v1")
    loose = viva.finish("echo 1 > loose", repo=repo)
    halfway = viva.finish(f"echo 1 > h; {COMMIT}; git revert --no-commit HEAD", repo=repo)
    gone = viva.finish("echo 1 > gone", repo=repo)
    tagged = viva.finish(f"echo 1 > loose; echo 2 >> loose; {COMMIT}", repo=repo, base="v1")
    below = viva.finish(f"echo 1 > below; {COMMIT}", repo=repo)
    above = viva.finish(f"echo 1 > above; {COMMIT}", repo=repo, after=[below["task_id"]])
    script = f"echo 1 > $VIVA_EXECUTION; {COMMIT}"
    variants = viva.call("run.variants", text=script, to="dev,dev", repo=[str(repo)])
    task = viva.wait(variants[0]["task_id"])["task_id"]
    second = make_repository(tmp_path / "second")
    script = f"echo 1 > both; {COMMIT}; cd ../../second*/$VIVA_TASK; echo 1 > x; {COMMIT}"
    both = viva.wait(viva.call("run", text=script, to="dev", repo=[str(repo), str(second)]))

    again(viva, below, "false")
    shutil.rmtree(gone["work_location"]["path"])
    for place, name in ((repo, "loose"), (second, "x")):  # the first as a squashed pull request would
        (place / name).write_text("1\n" if place == repo else "mine\n")
        git(place, "add", ".")
        git(place, "commit", "-qm", "Meanwhile")
    git(repo, "merge", "--no-edit", f"viva/{task}-dev/work")

    cancelled = viva.run("true", not_before="in 5h")["task_id"]
    viva.call("stop", id=cancelled)

    found = entries(viva)
    assert found[cancelled]["section"] == "working" and "12h" in viva.refused("report", since="junk").hint
    sections = [found[run["task_id"]]["section"] for run in (loose, halfway, gone, below, above)]
    assert sections == ["done", "questions", "questions", "failed", "ready"]
    assert found[above["task_id"]]["warnings"] == [f"It holds work of {below['task_id']}, which has failed since."]
    assert found[f"{task}/dev-2"]["why"] == "Another variant is merged."
    assert found[tagged["task_id"]]["conflicts"] == ["conflicts with main in loose"]
    assert found[both["task_id"]]["conflicts"] == ["conflicts with main in x (second)"]
    assert "work in second: 1 file" in viva.ctl("report").stdout


def test_a_question_is_shown_while_its_run_goes_on(viva):
    task = viva.run("vivactl ask 'Which port?'; sleep 100")["task_id"]
    until(lambda: viva.call("status")["attention"])
    assert f"Needs you\n  {task}  Which port?" in viva.ctl("report").stdout


def test_the_limits_hide_no_work_silently(viva, repo, monkeypatch):
    old = [viva.finish(f"echo 1 > {name}", repo=repo) for name in "abc"]
    again(viva, old[-1], "true", mode="read_only")
    new = viva.finish("echo 1 > d", repo=repo)
    monkeypatch.setattr(night, "CARRIED_OVER", 2)
    monkeypatch.setattr(night, "MAX_RUNS", 1)
    report = Report(since=new["started_at"], until=new["finished_at"])
    with closing(read_only(viva.home / "vivad.db")) as db:
        found = night.read_night(db, report, {}, [], carry_over=True)
    assert [work.entry.id for work in found if work.worktrees] == [run["task_id"] for run in (*old[1:], new)]
    assert report.older_omitted == 1
