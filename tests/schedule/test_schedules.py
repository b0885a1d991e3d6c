import json
import shutil
import signal
import sqlite3
import time
from contextlib import closing
from datetime import datetime
from pathlib import Path

from support.harness import Viva, git, make_repository, until
from viva_supervisor.system import sight
from vivad.archive.lines import write_lines
from vivad.model.record import seconds_of, stamp

COMMIT = 'echo $VIVA_TASK > "$VIVA_TASK.txt" && git add . && git commit -qm "Fix it" && cat "$VIVA_BRIEF"'


def add(viva, name, text="true", repo=None, to="dev", **options):
    place = {"repo": [str(repo)]} if repo else {"no_repo": True}
    timing = {} if options.keys() & {"cron", "every", "at"} else {"cron": "@yearly"}
    return viva.call("schedule.add", name=name, text=text, to=to, **place, **timing, **options)


def history(viva, name):
    return viva.call("schedule.history", id=name, limit=10_000)[::-1]


def fire(viva, name):
    firing = viva.call("schedule.run", id=name)
    return viva.wait(firing["task_id"]) if firing["task_id"] else firing


def notices(viva):
    return {notice["id"]: notice for notice in viva.call("status")["attention"]}


def aged(schedule, seconds):
    """The columns of a schedule on a grid or for one time, had it been added that much earlier."""
    rule = {name: value - seconds if name in ("start", "moment") else value for name, value in schedule["rule"].items()}
    return {"rule": rule, **{name: stamp(seconds_of(schedule[name]) - seconds) for name in ("through", "next_at")}}


def age(viva, name, seconds):
    """While the daemon is down. Returns the time that is now due first."""
    with closing(sqlite3.connect(viva.home / "vivad.db")) as db, db:
        rule, through, next_at = db.execute(
            "SELECT rule, through, next_at FROM schedules WHERE name = ?", [name]
        ).fetchone()
        row = aged({"rule": json.loads(rule), "through": through, "next_at": next_at}, seconds)
        update = "UPDATE schedules SET rule = :rule, through = :through, next_at = :next_at WHERE name = :name"
        db.execute(update, row | {"rule": json.dumps(row["rule"]), "name": name})
    return row["next_at"]


def test_the_commands(viva, repo):
    hour = (time.gmtime().tm_hour + 20) % 24  # in Shanghai, and half a day away
    night = ("--to", "dev", "--cron", f"0 {hour} * * mon-fri", "--tz", "Asia/Shanghai")
    said = viva.ctl("schedule", "add", "夜间", "echo $WORD", *night, "--pass-env", "WORD", cwd=repo, env={"WORD": "hi"})
    assert f"At {hour:02}:00 on Monday through Friday (Asia/Shanghai)" in said.stdout
    assert said.stdout.count(f"{hour:02}:00:00 +0800") == 3
    assert "夜间" in viva.ctl("status").stdout and "夜间" in viva.ctl("schedule", "list").stdout
    assert viva.call("task.list") == []

    start = ("--tz", "America/New_York", "--from", "2027-03-13T12:00", "--count", "2")
    times = viva.json("schedule", "preview", "--cron", "30 2 * * *", *start)
    assert times == ["2027-03-14T03:00:00-04:00", "2027-03-15T02:30:00-04:00"]
    nowhere = {"VIVA_HOME": str(viva.root / "no daemon")}
    assert viva.json("schedule", "preview", "--cron", "30 2 * * *", *start, env=nowhere) == times
    assert "never fire" in viva.ctl("schedule", "preview", "--cron", "0 0 30 2 *", env=nowhere, code=1).stderr

    edited = viva.json("schedule", "edit", "夜间", "--name", "night", "--cron", "@yearly", "--if", "false")
    assert edited["tz"] == "Asia/Shanghai" and edited["repositories"] == [str(repo)]
    assert "Skipped: its --if command exited with 1" in viva.ctl("schedule", "run", "night").stdout
    viva.ctl("schedule", "edit", "night", "--unset", "if")
    run = viva.json("schedule", "run", "night", "--wait")
    assert run["summary"] == "hi" and run["request"] == {"kind": "schedule", "id": edited["id"], "grant_id": None}
    assert "changed nothing" in viva.ctl("schedule", "history", "night").stdout

    viva.member("critic", role="reviewer")
    for code, options in [
        ("CONFLICT", {"name": "night"}),
        ("FORBIDDEN", {"to": "critic", "mode": "write"}),
        ("NOT_FOUND", {"to": "nobody"}),
        ("INVALID", {"text": " "}),
        ("INVALID", {"not_before": "soon"}),
        ("USAGE", {"interactive": True}),
    ]:
        given = {"name": "other", "text": "true", "to": "dev", "no_repo": True, "every": "1h"} | options
        assert viva.refused("schedule.add", **given).code == code
    viva.ctl("schedule", "remove", "night")
    assert viva.call("schedule.list") == [] and viva.call("status")["counts"]["schedules"] == 0
    assert len(viva.call("schedule.history")) == len(history(viva, "night")) == len(history(viva, edited["id"])) == 2


def test_the_list_narrows_to_a_project_or_workspace(viva, repo):
    def listed(*flags):
        return {each["name"] for each in viva.json("schedule", "list", *flags)}

    viva.call("workspace.add", name="work", path=str(repo))
    for name, place in (("bound", {"repo": [str(repo)]}), ("loose", {"no_repo": True})):
        viva.call("schedule.add", name=name, text="true", to="dev", cron="@yearly", **place)
    assert listed("--project", repo.name) == listed("--workspace", "work") == {"bound"}
    viva.call("workspace.use", id="work")
    assert listed() == {"bound"} and listed("--workspace", "all") == {"bound", "loose"}


def test_a_schedule_keeps_its_project_and_zone_and_says_when_it_cannot_start(viva, repo):
    add(viva, "kept", repo=repo)
    (project,) = viva.call("project.list")
    viva.ctl("project", "add", "another", "--repo", repo)
    viva.call("schedule.edit", id="kept", changes={"every": "1h"})
    assert fire(viva, "kept")["project_id"] == project["id"]

    add(viva, "later", tz="Asia/Shanghai", not_before="2099-01-01 08:00")
    viva.call("schedule.run", id="later")
    with closing(sqlite3.connect(viva.home / "vivad.db")) as db:
        assert "2099-01-01T00:00:00.000+00:00" in db.execute("SELECT options FROM queue").fetchone()[0]

    add(viva, "lost", repo=make_repository(viva.root / "lost"))
    shutil.rmtree(viva.root / "lost")
    assert "no git repository" in viva.ctl("schedule", "run", "lost", code=1).stdout


def test_what_a_pause_holds_back_is_accounted_for_through_an_edit(viva):
    viva.call("queue.pause")
    for name, timing in {"tick": {"every": "20m"}, "once": {"at": "in 30m"}}.items():
        add(viva, name, **timing)
        viva.call("schedule.pause", id=name)
    viva.kill()
    first, _ = (age(viva, name, 3600) for name in ("tick", "once"))
    viva.start()
    viva.call("schedule.edit", id="tick", changes={"every": "1h"})
    viva.call("schedule.edit", id="once", changes={"tz": "Asia/Tokyo"})
    for name in ("tick", "once"):
        viva.call("schedule.resume", id=name)
    (ticks,), (once,) = history(viva, "tick"), history(viva, "once")
    assert (ticks["due_at"], ticks["cause"], ticks["count"]) == (first, "paused", 3)
    assert (once["outcome"], once["reason"]) == ("caught_up", "the schedule was paused")


def test_each_firing_is_accounted_for_through_a_crash_a_suspend_and_a_pause(viva):
    first = {name: add(viva, name, every="1s", no_catch_up=name == "strict")["next_at"] for name in ("lax", "strict")}
    until(lambda: any(firing["result"] == "completed" for firing in history(viva, "lax")))
    add(viva, "once", at="in 30m")
    viva.kill()
    age(viva, "once", 3600)
    time.sleep(2.1)
    viva.start()
    until(lambda: any(firing["result"] == "completed" for firing in history(viva, "once")))
    viva.process.send_signal(signal.SIGSTOP)
    time.sleep(2.1)
    viva.process.send_signal(signal.SIGCONT)
    until(lambda: any("asleep" in (firing["reason"] or "") for firing in history(viva, "lax")))
    viva.call("schedule.pause", id="lax")
    before, paused = len(history(viva, "lax")), time.time()
    until(lambda: seconds_of(history(viva, "strict")[-1]["due_at"]) > paused + 1)
    assert len(history(viva, "lax")) == before
    viva.call("schedule.resume", id="lax")

    for name, start in first.items():
        due = datetime.fromisoformat(start).timestamp()
        for firing in history(viva, name):
            assert abs(datetime.fromisoformat(firing["due_at"]).timestamp() - due) < 0.0005
            due += firing["count"]
    assert {"missed", "paused"} <= {firing["cause"] for firing in history(viva, "lax")}
    assert "caught_up" not in [firing["outcome"] for firing in history(viva, "strict")]
    (once,) = history(viva, "once")
    assert (once["outcome"], once["reason"]) == ("caught_up", "the daemon was not running")
    assert viva.call("schedule.show", id="once")["status"] == "finished"


def test_a_run_that_ended_while_the_daemon_was_down_does_not_cost_the_catch_up(viva, repo):
    add(viva, "night", "until [ -e go ]; do sleep 0.05; done; rm go", repo, every="1h")
    run = viva.call("show", id=viva.call("schedule.run", id="night")["execution_id"])
    viva.kill()
    Path(run["work_location"]["path"], "go").touch()
    until(lambda: not (seen := sight(run["pid"])) or seen.zombie)
    age(viva, "night", 3700)
    viva.start()
    _, late = until(lambda: len(firings := history(viva, "night")) == 2 and firings)
    assert (late["outcome"], late["reason"]) == ("caught_up", "the daemon was not running")


def test_no_tokens_are_spent_on_nothing(viva, repo):
    add(viva, "idle", repo=repo)
    idle = fire(viva, "idle")
    until(lambda: not git(repo, "branch", "--list", "viva/*"))
    until(lambda: viva.call("task.show", id=idle["task_id"])["status"] == "closed")
    assert len(git(repo, "worktree", "list").splitlines()) == 1

    fixer = add(viva, "fixer", COMMIT, repo, condition="touch mark; cat todo", max_unmerged=2)
    assert fire(viva, "fixer")["cause"] == "condition"
    (repo / "todo").write_text("the parser is slow")
    one, two = fire(viva, "fixer"), fire(viva, "fixer")
    assert "> the parser is slow" in viva.output(one["id"]) and not (repo / "mark").exists()
    assert f"Task {one['task_id']}, branch {one['work_location']['branch']}" in viva.output(two["id"])
    assert fire(viva, "fixer")["cause"] == fire(viva, "fixer")["cause"] == "unmerged"
    assert two["task_id"] in notices(viva)[fixer["id"]]["text"] and len(viva.events("notice.posted")) == 1
    git(repo, "merge", "--squash", one["work_location"]["branch"])
    git(repo, "commit", "-qm", "Take the fix")
    (repo / "todo").unlink()
    assert fire(viva, "fixer")["cause"] == "condition" and not notices(viva)
    (repo / "todo").write_text("the lexer is slow")
    assert one["task_id"] not in viva.output(fire(viva, "fixer")["id"])
    assert fire(viva, "fixer")["cause"] == "unmerged"
    viva.call("dismiss", id=fixer["id"])
    assert fire(viva, "fixer")["cause"] == "unmerged" and not notices(viva)


def test_a_schedule_stops_asking_for_a_merge_once_it_has_one(viva, repo):
    fixer = add(viva, "fixer", COMMIT, repo, max_unmerged=1)
    result = fire(viva, "fixer")
    assert fire(viva, "fixer")["cause"] == "unmerged" and fixer["id"] in notices(viva)
    viva.call("deliver", id=result["task_id"], merge=True)
    assert not notices(viva)


def test_failures_pause_and_a_crash_does_not_repeat_a_condition(viva, tmp_path):
    flaky = add(viva, "flaky", "exit 7", max_failures=2)
    assert fire(viva, "flaky")["exit_code"] == 7 and not viva.call("schedule.show", id="flaky")["paused"]
    viva.call("schedule.edit", id="flaky", changes={"condition": "no-such-program"})
    assert "not found" in fire(viva, "flaky")["reason"]
    assert viva.call("schedule.show", id="flaky")["paused"] and "paused" in notices(viva)[flaky["id"]]["text"]
    assert viva.call("schedule.resume", id="flaky")["failures"] == 0 and flaky["id"] not in notices(viva)

    (gate := tmp_path / "gate").mkdir()
    waits = f"echo asked >> {gate}/log; until test -e {gate}/go; do sleep 0.05; done"
    add(viva, "slow", at="in 0.3s", condition=waits, allow_write=[str(gate)])
    until((gate / "log").exists)
    assert fire(viva, "slow")["cause"] == "overlap"
    viva.restart()
    (gate / "go").touch()
    until(lambda: history(viva, "slow")[0]["result"] == "completed")
    assert (gate / "log").read_text() == "asked\n"


def test_limits_hours_fairness_and_staying_awake(stopped, tmp_path):
    viva, log = stopped, tmp_path / "inhibitor.log"
    for name in ("systemd-inhibit", "caffeinate"):
        viva.program(name, f"echo held >> {log}; cat; echo released >> {log}")
    (tmp_path / "sitecustomize.py").write_text("import psutil; psutil.sensors_battery = object")  # a laptop
    viva.env |= {"PYTHONPATH": str(tmp_path), "TZ": "UTC"}
    viva.start()
    for name in ("dev", "ann", "bob"):
        viva.member(name)
    viva.call("config.set", key="max_running_per_member", value=1)
    viva.call("config.set", key="account_limits", value="shell=2")
    viva.call("config.set", key="member_limits", value="ann＝3，bob = 3,")
    for key, typo, meant in [("member_limits", "dev=1,Ann=1", "ann"), ("account_limits", "claud=1", "claude")]:
        assert meant in viva.refused("config.set", key=key, value=typo).hint
    assert viva.call("config.get", key="account_limits")["value"] == "shell=2"
    answers = [viva.run("sleep 600", to) for to in ("dev", "dev", "ann", "bob")]
    assert [answer["waiting"] for answer in answers] == [
        None,
        "dev is at its limit of 1 at once",
        None,
        "the account shell is at its limit of 2 at once",
    ]

    assert "is skipped" in add(viva, "strict", no_catch_up=True)["note"]
    busy = ("busy", "true", "--to", "dev", "--no-repo", "--cron", "@yearly", "--priority", "50")
    assert "while it sleeps runs when it wakes" in viva.ctl("schedule", "add", *busy).stdout
    for behind in (False, True):  # it goes ahead of the waiting work once, and not twice
        task = viva.call("schedule.run", id="busy")["task_id"]
        assert fire(viva, "busy")["cause"] == "overlap"
        assert viva.call("queue.list")[-1 if behind else 0]["task_id"] == task
        viva.call("task.close", id=task)
    viva.call("stop", all=True)
    until(lambda: log.exists() and log.read_text() == "held\nreleased\n")

    opens, closes = (time.strftime("%H:%M:%S", time.gmtime(time.time() + ahead)) for ahead in (3600, 7200))
    viva.call("config.set", key="working_hours", value=f"{opens}-{closes}")
    answer = viva.run("true")
    assert "outside working hours" in answer["waiting"]
    viva.call("config.set", key="working_hours", value=f"{time.strftime('%T', time.gmtime(time.time() + 2))}-{closes}")
    assert viva.wait(answer)["success"] and not viva.errors()


def test_an_imported_schedule_waits_for_the_queue_to_be_resumed(viva, tmp_path):
    add(viva, "tick", every="1h")
    viva.call("export", path=str(tmp_path / "out"))
    path = tmp_path / "out/records/schedules.jsonl"
    row = json.loads(path.read_bytes())
    del row["_check"]
    path.unlink()
    write_lines(path, [row | aged(row, 3700)])
    other = Viva(tmp_path / "other")
    try:
        other.start().ctl("import", tmp_path / "out")
        other.client.close()  # the daemon has restarted
        assert "No firings" in other.ctl("schedule", "history").stdout
        assert other.call("status")["counts"]["schedules"] == 1
        other.call("queue.resume")
        assert [firing["outcome"] for firing in until(lambda: history(other, "tick"))] == ["caught_up"]
        assert not other.errors()
    finally:
        other.close()


def test_a_wrong_clock_that_is_corrected_does_not_stall_a_schedule(viva):
    add(viva, "tick", every="1s")
    viva.kill()
    with closing(sqlite3.connect(viva.home / "vivad.db")) as db, db:
        db.execute(
            "UPDATE schedules SET through = ?, next_at = ?", (stamp(time.time() + 9e6), stamp(time.time() + 1e7))
        )
    viva.start()
    before = len(history(viva, "tick"))
    until(lambda: len(history(viva, "tick")) > before)
    assert len(viva.events("schedule.rewound")) == 1
