"""What release 0.1.0 stored opens whole: each field that it gave on the socket is still there, with the same value."""

import json
import shutil

import msgspec
import psutil
import pytest

from support.harness import Viva, until
from vivad.protocol import events

LISTS = """member.list task.list executions queue.list grant.list knowledge.list schedule.list schedule.history
    worktree.list workspace.list project.list repo.list session.list episode.list"""


@pytest.fixture
def other(tmp_path):
    viva = Viva(tmp_path / "other")
    yield viva
    viva.close()


def answers(viva):
    """All that a daemon says of its records, with lists of them by id."""
    said = {name: {each["id"]: each for each in viva.call(name)} for name in LISTS.split()}
    shown = {"executions": "show", "task.list": "task.show", "grant.list": "grant.show"}
    shown |= {"knowledge.list": "knowledge.show", "schedule.list": "schedule.show", "session.list": "session.show"}
    said |= {show: {id: viva.call(show, id=id) for id in said[listing]} for listing, show in shown.items()}
    status = viva.call("status")
    return said | {
        "events": {str(event["seq"]): event for event in viva.call("events", limit=10_000)},
        "attention": {notice["id"]: notice for notice in status["attention"]},
        "counts": status["counts"],
        "max_running": viva.call("config.get", key="max_running")["value"],
        "principles": viva.call("principle.list", member="dev"),
        "skills": [skill["name"] for skill in viva.call("skill.list", member="dev")],
        "found": [viva.call("knowledge.search", words="登录"), viva.call("session.search", words="souvenir")],
    }


def losses(old, new, path=""):
    """Where `new` lacks or has changed something of `old`."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            yield from losses(value, new[key], f"{path}/{key}") if key in new else [f"{path}/{key} is gone"]
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for number, pair in enumerate(zip(old, new, strict=True)):
            yield from losses(*pair, f"{path}/{number}")
    elif old != new or isinstance(old, bool) != isinstance(new, bool):
        yield f"{path}: {old!r} became {new!r}"


def assert_kept(old, new, but=()):
    lost = [loss for loss in losses(old, new) if not any(word in loss.partition(": ")[0] for word in but)]
    assert not lost, "\n".join(lost)


def goes_on(viva, released):
    """Old work can be continued, and the old schedule fires."""
    assert viva.wait(viva.call("dispatch", task=released.asked["task_id"], to="dev", prompt="true"))["success"]
    viva.call("schedule.run", id="nightly")
    assert viva.wait(until(lambda: viva.call("schedule.history", id="nightly")[0]["task_id"]))["summary"] == "fired"
    viva.ctl("report")
    assert not viva.errors()
    declared = {each.type(): each for each in vars(events).values() if hasattr(each, "of")}
    for event in viva.call("events", limit=10_000):  # the release's, and today's
        decoded = msgspec.convert(event["data"], declared[event["type"]])
        assert_kept(event["data"], json.loads(msgspec.json.encode(decoded)))


def test_a_home_opens_with_a_run_and_a_check_in_flight(released):
    viva = released.viva
    before = answers(viva)
    viva.restart()
    assert_kept(before, answers(viva))

    released.gate.touch()
    flown, checked = viva.wait(released.flying["id"]), viva.wait(released.checking["id"])
    assert flown["success"] and flown["changed"] and viva.output(flown["id"]) == "before\nafter\n"
    assert checked["success"] and checked["check"]["exit_code"] == 0
    assert viva.wait(released.waiting["task_id"])["summary"] == "next"
    assert len(viva.call("executions")) == len(before["executions"]) + 1
    assert [each["task_id"] for each in viva.call("queue.list")] == [released.later["task_id"]]
    assert "+made" in viva.ctl("diff", released.done["task_id"]).stdout
    goes_on(viva, released)


def test_work_that_was_finished_before_the_upgrade_is_proven_unasked(released):
    viva, task = released.viva, released.done["task_id"]
    viva.restart()
    judged = until(lambda: [each for each in viva.events("integration.judged") if each["task_id"] == task])
    assert judged[0]["data"]["outcome"] == "proven"
    released.gate.touch()


def test_a_backup_is_restored(released):
    viva = released.viva
    before = answers(viva)
    viva.call("backup.take")
    (backup,) = (viva.home / "backups").glob("*.db")
    shutil.copy(backup, backup.with_name("vivad-kept.db"))
    viva.member("forgotten")
    viva.kill()
    viva.ctl("backup", "restore", "vivad-kept.db")
    after = answers(viva.start())
    assert_kept(before, after, but=["/counts/attention"])
    assert after["member.list"].keys() == before["member.list"].keys() and viva.call("status")["daemon"]["paused"]

    released.gate.touch()
    assert viva.wait(released.flying["id"])["success"] and viva.wait(released.checking["id"])["success"]
    viva.call("queue.resume")
    goes_on(viva, released)


def test_an_export_is_imported(released, other):
    viva = released.viva
    before = answers(viva)
    other.ctl("import", viva.call("export")["path"])
    after = json.loads(json.dumps(answers(other)).replace(str(other.home), str(viva.home)))
    # What was under way has ended here, and the files of worktrees do not travel.
    under_way = [run[key] for run in (released.flying, released.checking) for key in ("id", "task_id")]
    under_way += [id for id, episode in before["episode.list"].items() if episode["outcome"] == "running"]
    files = [f"{id}/{field}" for id in before["worktree.list"] for field in ("state", "problem", "size_bytes")]
    assert_kept(before, after, but=[*under_way, *files, "/counts/", "/waiting", "/verdict"])
    assert after["show"][released.flying["id"]]["status"] == "exited" and after["counts"]["running"] == 0
    assert not after["show"][released.checking["id"]]["success"]
    assert psutil.pid_exists(released.flying["pid"]) and other.call("status")["daemon"]["paused"]
    other.call("queue.resume")
    goes_on(other, released)


def test_a_members_export_is_imported(released, other):
    viva = released.viva
    other.ctl("import", viva.call("export", member="dev")["path"])
    there = json.dumps(other.call("show", id=released.done["id"])).replace(str(other.home), str(viva.home))
    assert_kept(viva.call("show", id=released.done["id"]), json.loads(there))
    assert [member["name"] for member in other.call("member.list")] == ["dev"] and not other.errors()
