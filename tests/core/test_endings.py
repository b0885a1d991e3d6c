"""Stops, deadlines and shortages between a run's exit and its result."""

import asyncio
import shutil
import sqlite3
import time
from pathlib import Path

import pytest
from sqlite_utils import Database

from agents.replaying import hire, replaying
from support.harness import until
from vivad.store.transactions import Transactions

CANCELLED = {"kind": "cancelled", "by": "owner"}
FOR_EVER = "touch checking; exec sleep 600"


def checking(viva, task_id):
    until((viva.home / "scratch" / task_id / "checking").exists)


def test_stopping_a_scheduled_run_during_its_check_is_no_failure(viva):
    terms = {"text": "true", "to": "dev", "no_repo": True, "cron": "@yearly", "max_failures": 1}
    viva.call("schedule.add", name="nightly", check=f"trap 'exit 0' TERM; {FOR_EVER} & wait", **terms)
    task_id = viva.call("schedule.run", id="nightly")["task_id"]
    checking(viva, task_id)
    during = viva.call("show", id=task_id)
    assert (during["attention"], during["settled"], during["check"]["passed"]) == (["check_pending"], False, None)
    run = viva.call("stop", id=task_id)
    assert (run["result"], run["status"], run["attention"]) == (CANCELLED, "completed", ["check_failed"])
    assert run["check"]["passed"] is False and not viva.call("status")["attention"]
    schedule = viva.call("schedule.show", id="nightly")
    assert (schedule["status"], schedule["failures"]) == ("active", 0)


def test_stop_all_reaches_checks_that_are_just_beginning(viva):
    viva.call("config.set", key="max_running", value=10)
    runs = [viva.run("until [ -e go ]; do sleep 0.02; done", check=FOR_EVER) for _ in range(10)]
    for run in runs:
        (viva.home / "scratch" / run["task_id"] / "go").touch()
    until(lambda: viva.events("check.started"))
    assert [run["result"] for run in viva.call("stop", all=True)] == [CANCELLED] * 10


@pytest.mark.parametrize("ends_unseen", [False, True])
def test_a_checks_deadline_holds_across_a_restart(viva, ends_unseen):
    viva.call("config.set", key="check_timeout", value="3s")
    task_id = viva.run("true", check="touch checking; until [ -e go ]; do sleep 0.02; done")["task_id"]
    checking(viva, task_id)
    viva.call("config.set", key="check_timeout", value="1h")
    viva.kill()
    if ends_unseen:
        time.sleep(3.1)
        (viva.home / "scratch" / task_id / "go").touch()
        until(lambda: "\nexit 0" in next(viva.home.glob("runs/*/check/claim")).read_text())
    run = viva.start().wait(task_id)
    assert (run["attention"], run["check"]["output_tail"]) == (["check_failed"], "(ended after 3s)")


def test_a_run_that_is_queued_again_is_told_what_the_condition_printed(viva):
    hire(viva, ann="pi")
    viva.call("config.set", key="limit_backoff", value="0.1s")
    text = f"if [ -e tried ]; then\n{replaying('pi', 'success')}else touch tried\n{replaying('pi', 'offline')}fi"
    viva.call(
        "schedule.add", name="news", text=text, to="ann", no_repo=True, cron="@yearly", condition="echo 三 alerts"
    )
    viva.call("schedule.run", id="news")
    (again,) = until(lambda: [run for run in viva.call("executions") if run["continues"]])
    assert "> 三 alerts" in (Path(again["output_path"]).parent / "files" / "brief.md").read_text()
    assert viva.wait(again["id"])["success"]


@pytest.fixture
def starved(stopped, repo):
    """A write run has ended, and git cannot fork while `short` exists."""
    short, refused = stopped.root / "short", stopped.root / "refused"
    refusal = "echo 'error: cannot fork() for status: Resource temporarily unavailable' >&2; exit 128"
    stopped.program("git", f'[ -e {short} ] && {{ touch {refused}; {refusal}; }}\nexec {shutil.which("git")} "$@"')
    viva = stopped.start()
    viva.member("dev")
    answer = viva.run("echo new > new.txt; until [ -e go ]; do sleep 0.02; done", repo=repo)
    short.touch()
    Path(viva.call("show", id=answer["task_id"])["work_location"]["path"], "go").touch()
    until(refused.exists)
    refused.unlink()
    until(refused.exists)
    assert viva.call("show", id=answer["task_id"])["phase"] == "collecting"
    return viva, answer, short


def test_evidence_is_gathered_once_processes_are_no_longer_short(starved):
    viva, answer, short = starved
    short.unlink()
    run = viva.wait(answer)
    assert run["success"] and run["changed"] and "new.txt" in run["evidence"][0]["uncommitted"]


def test_a_stop_does_not_wait_for_ever_for_evidence(starved):
    viva, answer, _ = starved
    viva.call("config.set", key="stop_grace_seconds", value=0)
    run = viva.call("stop", id=answer["task_id"])
    assert (run["settled"], run["changed"], run["evidence"]) == (True, None, [])


def test_a_change_waits_for_a_busy_database_and_not_for_a_fault(tmp_path):
    store = Transactions(Database(sqlite3.connect(tmp_path / "db", timeout=0)))
    other = sqlite3.connect(tmp_path / "db")
    other.execute("BEGIN EXCLUSIVE")

    async def both():
        asyncio.get_running_loop().call_soon(other.close)
        await store.persist(lambda: store.execute("CREATE TABLE made (id)"))
        with pytest.raises(sqlite3.OperationalError, match="no such table"):
            await asyncio.wait_for(store.persist(lambda: store.execute("DELETE FROM missing")), 5)

    asyncio.run(both())
    assert store.db.table_names() == ["made"]
