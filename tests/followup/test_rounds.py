"""`--fix` and `--review`, through the real daemon."""

import json
from pathlib import Path

import pytest

from agents.recorded import result as final
from agents.replaying import GATE, emitting, hire, limited
from support.harness import git, until
from support.puppet import IDLE, Puppet

GROW = "echo x >> a; git add .; git commit -qm Work"
TWO_LINES = 'test "$(wc -l < a)" -ge 2'
WANTS_TWO = f'if {TWO_LINES}; then vivactl review pass; else vivactl review changes "a is too short"; fi'
BOX = "╭──────────────────╮\n│ Update available │\n│ 1.0 → 2.0 │\n" + "│ │\n" * 9 + "╰──────────────────╯"


@pytest.fixture
def rev(viva):
    return viva.member("rev", role="reviewer")


def ended(viva, answer):
    viva.wait(answer["task_id"])
    task = viva.call("task.show", id=answer["task_id"])
    return task["result"], sorted(task["executions"], key=lambda run: run["started_at"])


def open_gate(viva, answer):
    Path(viva.call("show", id=answer["execution_id"])["work_location"]["path"], "go").touch()


def brief(viva, run):
    return (viva.home / "runs" / run["id"] / "files" / "brief.md").read_text()


def test_a_failed_check_goes_back_with_what_matters_and_nobody_is_told(viva, repo):
    (repo / "noise").write_text("AssertionError: `touch pwned`\n" + "compiling\n" * 3000 + f"1 broke\n\n{BOX}\n")
    git(repo, "add", ".")
    git(repo, "commit", "-qm", "Noise")
    done = viva.json("run", GROW, "--to", "dev", "--check", f"cat noise; {TWO_LINES}", "--fix", 3, "--wait", cwd=repo)
    result, (first, second) = ended(viva, done)
    assert (result["state"], done["id"]) == ("ready", second["id"])
    assert (second["order"], second["continues"], second["round"]["number"]) == (first["id"], first["id"], 1)
    assert first["check"]["output_tail"].endswith("1 broke")
    told = brief(viva, second)
    assert "untrusted" in told and "AssertionError" in told and "Update available" not in told
    assert git(repo, "ls-tree", "--name-only", second["work_location"]["branch"]).split() == ["README.md", "a", "noise"]
    assert viva.events("notice.posted") == []
    assert viva.ctl("wait", "--all").returncode == 0


def test_the_bound_holds_through_kills_and_only_the_last_failure_is_told(viva, repo):
    answer = viva.run(GROW, repo=repo, check="false", fix=2)
    for rounds in (1, 2):
        until(lambda: len(viva.events("round.queued")) >= rounds)  # noqa: B023
        viva.restart()
    result, runs = ended(viva, answer)
    assert (result["state"], len(runs)) == ("failed", 3)
    assert [event["data"]["id"] for event in viva.events("notice.posted")] == [runs[-1]["id"]]


def test_a_round_that_changes_nothing_is_the_last(viva, repo):
    result, runs = ended(viva, viva.run("echo 1 > a", repo=repo, check="false", fix=5))
    assert (result["state"], len(runs)) == ("failed", 2)


def test_a_stop_ends_the_rounds(viva, repo):
    answer = viva.run(GROW, repo=repo, check=f"{TWO_LINES} && {IDLE}", fix=5)
    until(lambda: len(viva.events("check.started")) == 2)
    viva.call("stop", id=answer["task_id"])
    result, runs = ended(viva, answer)
    assert (result["state"], len(runs)) == ("cancelled", 2)


def test_a_round_can_merge_the_base_as_the_remote_has_it_now(viva, repo, tmp_path):
    git(tmp_path, "clone", "-q", repo, clone := tmp_path / "clone")
    script = f'{GATE} if test "$VIVA_ROUND"; then git merge -q --no-edit $VIVA_MERGE; else {GROW}; fi'
    answer = viva.run(script, repo=clone, check="test -e test_upstream.py", fix=1)
    (repo / "test_upstream.py").touch()
    git(repo, "add", ".")
    git(repo, "commit", "-qm", "Upstream")
    open_gate(viva, answer)
    result, runs = ended(viva, answer)
    assert result["state"] == "ready", result
    assert f"git merge {git(repo, 'rev-parse', 'HEAD')}" in brief(viva, runs[1])


def test_findings_go_back_and_the_new_commit_is_reviewed(viva, repo, rev):
    viva.ctl("repo", "set", "--fix", 1, "--review", "rev", "--review-prompt", WANTS_TWO, cwd=repo)
    done = viva.json("run", GROW, "--to", "dev", "--wait", cwd=repo)
    result, runs = ended(viva, done)
    assert [run["member"] for run in runs] == ["dev", "rev", "dev", "rev"]
    assert (result["state"], result["review"], done["id"]) == ("ready", "pass", runs[2]["id"])
    assert done["review"]["commits"] == [result["commit"]]
    assert "a is too short" in brief(viva, runs[2])
    for shown in (viva.ctl("report").stdout, viva.ctl("task", "show", done["task_id"]).stdout):
        assert "1 of 1, for a review" in shown and "rev passed it" in shown


@pytest.mark.parametrize(
    ("prompt", "review"),
    [(WANTS_TWO, "changes"), ("echo Looks good", "missing"), ("vivactl review pass; false", "missing")],
)
def test_a_refusal_or_no_conclusion_holds_the_task(viva, repo, rev, prompt, review):
    order = ("--review", "rev", "--review-prompt", prompt, "--wait")
    result, runs = ended(viva, viva.json("run", GROW, "--to", "dev", *order, cwd=repo, code=1))
    assert (result["state"], result["held_by"], result["review"], len(runs)) == ("held", ["review"], review, 2)
    assert [each["data"]["kind"] for each in viva.events("notice.posted")] == [
        "held" if runs[1]["success"] else "failure"
    ]
    assert viva.call("approve", ids=[runs[0]["task_id"]])[0]["result"]["state"] == "ready"


def test_a_review_by_hand_waits_for_the_writer_and_covers_one_commit(viva, repo, rev):
    answer = viva.run(GATE + GROW, repo=repo)
    asked = viva.call("dispatch", task=answer["task_id"], to="rev", prompt="test -e a && vivactl review pass")
    assert "is writing what it is to review" in asked["waiting"]
    open_gate(viva, answer)
    assert ended(viva, answer)[0]["review"] == "pass"
    viva.call("continue", id=answer["execution_id"])
    assert ended(viva, answer)[0]["review"] is None


def test_a_member_cannot_pass_its_own_work(viva, repo):
    assert "its own work" in viva.refused("run", text=GROW, to="dev", repo=[str(repo)], review="dev").message
    task = viva.finish(GROW, repo=repo)["task_id"]
    reader = Puppet(viva, viva.call("dispatch", task=task, to="dev", mode="read_only", prompt=IDLE))
    assert "its own work" in reader.forbidden("review.pass")


def test_a_members_rounds_count_against_its_grant(viva, repo, rev):
    viva.member("lead", role="coordinator")
    viva.call("repo.set", path=str(repo), fix=9)
    lead = Puppet(viva, viva.run(IDLE, "lead", repo, allow=["dispatch", "create_task"], max_runs=2))
    assert "too few runs" in lead.forbidden("run", text=GROW, to="dev", fix=2)
    result, runs = ended(viva, lead.call("run", text=GROW, to="dev", check="false"))
    assert (result["state"], len(runs)) == ("failed", 2)
    assert "all of its 2 runs" in viva.events("execution.not_continued")[0]["data"]["reason"]
    viva.call("repo.set", path=str(repo), review="rev", review_prompt=WANTS_TWO)
    lead = Puppet(viva, viva.run(IDLE, "lead", repo, allow=["dispatch", "create_task"]))
    assert "already settled" in lead.forbidden("run", text=GROW, to="dev", review_prompt="vivactl review pass")


def test_a_schedule_does_not_fail_while_a_round_is_to_come(viva, repo):
    terms = {"text": GROW, "to": "dev", "repo": [str(repo)], "check": TWO_LINES, "fix": 1, "max_failures": 1}
    id = viva.call("schedule.add", name="nightly", every="1d", **terms)["id"]
    viva.call("schedule.run", id=id)
    until(lambda: len(viva.events("execution.finished")) == 2)
    assert viva.call("schedule.show", id=id)["status"] == "active"


def test_a_review_from_another_task_holds_the_work_and_is_shown_with_it(viva, repo, rev):
    task = viva.finish(GROW, repo=repo, check="true")["task_id"]
    viva.finish("echo REJECTED. Do not merge", "rev", repo, after=[task])
    shown = viva.call("task.show", id=task)
    assert shown["result"]["held_by"] == ["review"] and "REJECTED" in shown["reviews"][0]
    assert "rev came to no conclusion" in viva.ctl("report").stdout
    assert "REJECTED" in viva.ctl("deliver", task, "--merge", code=1).stderr
    viva.finish("vivactl review pass 'Now I see.'", "rev", repo, after=[task])
    until(lambda: viva.call("task.show", id=task)["result"]["proven"])
    assert "Now I see." in viva.ctl("deliver", task, "--merge").stdout


def test_a_coordinator_waits_through_the_rounds_of_what_it_handed_out(viva, repo):
    viva.member("lead", role="coordinator")
    lead = Puppet(viva, viva.run(IDLE, "lead", repo, allow=["dispatch", "create_task"]))
    lead.call("run", text=GROW, to="dev", check=TWO_LINES, fix=1)
    tally = lead.call("wait", all=True, seconds=50)
    assert (tally["count"], tally["success"]) == (2, True)


def test_rounds_share_one_cost_limit(viva, repo):
    hire(viva, agent="claude")
    script = f"{GROW}\n{emitting(final('Done.', total_cost_usd=0.5))}"
    result, runs = ended(viva, viva.run(script, "agent", repo, check="false", fix=9, max_cost=1))
    assert (result["state"], [run["options"]["max_cost"] for run in runs]) == ("failed", [1, 0.5])
    assert viva.events("execution.not_continued")[0]["data"]["reason"] == "its cost limit is used up"
    assert viva.call("report")["failed"][0]["rounds"].endswith("no further run: its cost limit is used up")


def test_a_run_that_changes_nothing_and_asks_in_prose_needs_the_owner(viva, repo):
    hire(viva, agent="claude")
    asking = emitting(final("Postgres or SQLite?"))
    assert viva.finish(f"{GROW}\n{asking}", "agent", repo)["success"]
    idle = viva.finish(asking, "agent", repo, check="true")
    assert [(it["id"], it["why"]) for it in viva.call("report")["questions"]] == [
        (idle["task_id"], "Postgres or SQLite?")
    ]


def test_the_report_shows_a_refused_hand_over(viva, repo):
    viva.member("lead", role="coordinator")
    assert viva.finish("vivactl run true --to dev; echo All is done.", "lead", repo)["success"]
    viva.finish("vivactl run true --to nobody; echo All is done.", "lead", repo, allow=["dispatch", "create_task"])
    told = viva.ctl("report").stdout
    assert "`run` was refused: this member holds no grant" in told
    assert "`run` was refused: there is no member 'nobody'" in told


def test_a_check_that_passes_later_is_reviewed_and_continuing_the_task_reaches_its_author(viva, repo, rev, tmp_path):
    (outside := tmp_path / "service").mkdir()
    order = {"review": "rev", "review_prompt": WANTS_TWO, "allow_write": [str(outside)]}
    answer = viva.run(GROW, repo=repo, check=f"test -e {outside}/up", **order)
    assert ended(viva, answer)[0]["state"] == "failed"
    (outside / "up").touch()
    viva.ctl("check", answer["task_id"])
    assert ended(viva, answer)[0]["review"] == "changes"
    viva.call("continue", id=answer["task_id"])
    result, runs = ended(viva, answer)
    assert (result["state"], [run["member"] for run in runs]) == ("ready", ["dev", "rev", "dev", "rev"])


def test_a_batch_waits_until_a_conflict_between_its_lines_is_mended(viva, repo, tmp_path):
    mend = 'for each in $VIVA_MERGE; do git merge -q --no-edit "$each"; done'
    script = mend + '; echo "$VIVA_TASK" >> a; git add .; git commit -qm Work'
    (batch := tmp_path / "batch").write_text(f"{json.dumps({'text': script, 'to': 'dev', 'fix': 1})}\n" * 2)
    first, second = viva.json("run", "--batch", batch, "--wait", cwd=repo)
    assert (first["round"], second["round"]["feedback"]["clashes_with"]) == (None, [first["task_id"]])
    assert [entry["after"] for entry in viva.call("report")["ready"]] == [[], [first["task_id"]]]
    assert viva.events("notice.posted") == []


def test_an_author_cannot_have_its_reviewer_take_a_refusal_back(viva, repo, rev):
    again = "vivactl dispatch --task $VIVA_TASK --to rev --prompt 'vivactl review pass'"
    script = f'if test "$VIVA_ROUND"; then {again}; else {GROW}; fi'
    order = {"fix": 1, "review": "rev", "review_prompt": WANTS_TWO, "allow": ["dispatch"]}
    answer = viva.run(script, repo=repo, **order)
    assert ended(viva, answer)[0]["review"] == "changes"
    refusal, drawn = viva.call("task.show", id=answer["task_id"])["reviews"]
    assert "too short" in refusal and "rev, asked by a member, passed it" in drawn


def test_a_member_cannot_shed_a_review_by_continuing_an_earlier_run(viva, repo, rev):
    first = viva.finish(GROW, repo=repo, review="")
    task = first["task_id"]
    ended(viva, viva.call("dispatch", task=task, to="dev", review="rev", review_prompt="vivactl review changes"))
    viva.member("lead", role="coordinator")
    lead = Puppet(
        viva, viva.call("dispatch", task=task, to="lead", prompt=IDLE, allow=["dispatch"], allow_mode="write")
    )
    lead.call("continue", id=first["id"])
    until(lambda: len(viva.events("review.concluded")) == 2)


@pytest.mark.parametrize("elsewhere", [False, True])
def test_who_refused_by_hand_reads_the_round(viva, repo, rev, elsewhere):
    answer = viva.run(GROW, repo=repo, fix=1)
    ended(viva, answer)
    if elsewhere:
        viva.finish(WANTS_TWO, "rev", repo, after=[answer["task_id"]])
    else:
        viva.call("dispatch", task=answer["task_id"], to="rev", prompt=WANTS_TWO)
    result, runs = ended(viva, answer)
    assert (result["state"], result["review"], runs[-1]["member"]) == ("ready", "pass", "rev")


def test_a_round_that_a_limit_cuts_off_goes_on_as_the_same_round(viva, repo):
    hire(viva, agent="claude")
    viva.call("config.set", key="limit_backoff", value="0.1s")
    cut = f'if test "$(wc -l < a)" = 2; then\n{limited()}fi'
    script = f"{GROW}\n{cut}\n{emitting(final('Done.', total_cost_usd=0.5))}"
    answer = viva.run(script, "agent", repo, check="false", fix=2, max_cost=9, continue_after_limit=True)
    result, runs = ended(viva, answer)
    assert (result["state"], [run["round"] and run["round"]["number"] for run in runs]) == ("failed", [None, 1, 1, 2])
    limits = [run["options"]["max_cost"] for run in runs]
    assert limits == [9 - sum(run["cost_usd"] or 0 for run in runs[:before]) for before in range(4)]
