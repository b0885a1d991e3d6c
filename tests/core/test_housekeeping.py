"""Changing members, tasks and projects. History keeps its attribution."""

import sqlite3
from contextlib import closing

from support.knowledge import add, inside


def test_a_renamed_member_keeps_its_history_schedules_and_limits(viva):
    run = viva.finish("true")
    viva.call("schedule.add", name="nightly", text="true", to="dev", no_repo=True, every="1d")
    viva.call("config.set", key="member_limits", value="dev=1")
    viva.member("other")
    assert viva.refused("member.rename", name="dev", new_name="OTHER").code == "CONFLICT"
    assert viva.json("member", "rename", "dev", "小明")["id"] == run["member_id"]
    assert viva.call("show", id=run["id"])["member"] == "小明"
    assert viva.call("config.get", key="member_limits")["value"] == "小明=1"
    assert viva.call("member.history", name="小明")[-1]["text"] == "from dev to 小明"
    assert "nightly" in viva.refused("member.retire", name="小明").message


def test_a_retired_member_gets_no_work_and_loses_nothing(viva):
    add(viva, "Mine", kind="personal_memory", member="dev")
    with inside(viva, "work") as run:
        assert "has work to do" in viva.refused("member.retire", name="dev").message
    assert viva.json("member", "retire", "dev")["retired_at"]
    assert not viva.call("member.list") and len(viva.call("member.list", all=True)) == 1
    for refusal in (viva.refused("run", text="true", to="dev", no_repo=True), viva.refused("continue", id=run.id)):
        assert refusal.message == "dev has retired"
    assert viva.call("show", id=run.id)["member"] == "dev" and viva.call("knowledge.list", member="dev")
    viva.call("member.retire", name="dev", undo=True)
    assert viva.finish("true")["success"]


def test_case_makes_no_other_member_but_two_that_exist_stay_apart(viva):
    alice = viva.member("Alice")
    assert viva.refused("member.add", name="alice", role="developer", engine="shell").code == "CONFLICT"
    assert viva.finish("true", "ALICE")["member_id"] == alice["id"]
    viva.kill()
    with closing(sqlite3.connect(viva.home / "vivad.db")) as db, db:
        db.execute("UPDATE members SET name = 'alice' WHERE name = 'dev'")
    viva.start()
    assert [viva.call("member.show", name=name)["id"] == alice["id"] for name in ("Alice", "alice")] == [True, False]
    assert "more than one" in viva.refused("member.show", name="ALICE").message
    assert viva.call("member.rename", name="alice", new_name="bob")["name"] == "bob"


def test_an_edited_task_is_what_later_runs_get(viva):
    task = viva.finish("echo old")["task_id"]
    assert viva.json("task", "edit", task, "echo new")["title"] == "echo new"
    viva.call("task.edit", id=task, title="Greeting")
    assert viva.call("task.edit", id=task, text="echo newer")["title"] == "Greeting"
    assert viva.output(viva.wait(viva.call("dispatch", task=task, to="dev"))["id"]) == "newer\n"
    assert viva.events("task.edited")[0]["data"] == {"from": "echo old", "to": "echo new", "what": "text"}
    assert [viva.refused("task.edit", id=task, **more).code for more in ({}, {"text": " "})] == ["USAGE", "INVALID"]


def test_a_project_takes_its_tasks_to_another_workspace(viva, repo):
    run = viva.finish("true", repo=repo, mode="read_only")
    personal = viva.call("workspace.add", name="个人")
    viva.call("workspace.use", id="个人")
    assert "workspace 个人" in viva.ctl("task", "list").stdout
    viva.ctl("project", "move", repo.name, "个人")
    assert [each["workspace_id"] for each in viva.call("task.list")] == [personal["id"]]
    assert viva.call("show", id=run["id"])["workspace_id"] == run["workspace_id"] != personal["id"]
