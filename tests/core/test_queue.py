"""Members, tasks, the queue and the places where work runs."""

import json
import os
import resource
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from support.harness import git, until
from vivad.model.errors import is_shortage

HOLD = "until [ -e go ]; do sleep 0.02; done"


def release(viva, answer):
    (Path(viva.call("show", id=answer["task_id"])["work_location"]["path"]) / "go").touch()
    return viva.wait(answer)


def test_a_write_task_gets_a_worktree_and_a_reviewer_only_reads_it(viva, repo):
    viva.member("审阅", "reviewer")
    main = git(repo, "rev-parse", "main")
    text = "echo 好 > a.txt && git add a.txt && git commit -qm Add && echo done"
    done = viva.json("run", text, "--to", "dev", "--wait", cwd=repo)
    place = done["work_location"]
    assert (done["status"], done["summary"], done["changed"]) == ("completed", "done", True)
    assert (place["kind"], place["mode"], done["sandbox"] != "none") == ("worktree", "write", True)
    assert git(repo, "show", f"{place['branch']}:a.txt") == "好"
    assert (git(repo, "rev-parse", "main"), git(repo, "status", "--porcelain")) == (main, "")

    prompt = 'cat a.txt; ! touch b.txt 2>/dev/null && grep -c "^> done" "$VIVA_BRIEF"'
    review = viva.json("dispatch", "--task", done["task_id"][:5], "--to", "审阅", "--prompt", prompt, "--wait")
    assert (review["summary"], review["work_location"]) == ("好\n1", place | {"mode": "read_only"})
    assert viva.refused("dispatch", task=done["task_id"], to="审阅", mode="write").code == "FORBIDDEN"

    research = viva.finish("ls; ! touch x 2>/dev/null", "审阅", repo)
    assert (research["success"], research["work_location"]["path"]) == (True, str(repo))
    assert viva.call("task.show", id=research["task_id"])["kind"] == "research"
    assert "cannot write" in viva.refused("dispatch", task=research["task_id"], to="dev", mode="write").message


def test_the_queue_keeps_its_limit_and_order_through_a_crash(viva):
    assert viva.call("config.get", key="max_running")["value"] == 4
    viva.ctl("config", "set", "max_running", "2")
    held = [viva.run(HOLD) for _ in range(2)]
    plain, urgent, cancelled = viva.run("true"), viva.run("true", priority=5), viva.run("true")
    later = viva.run("true", priority=9, not_before="in 2h")
    assert all(answer["execution_id"] for answer in held)
    assert (plain["execution_id"], "max_running is 2" in plain["waiting"]) == (None, True)
    assert "not before" in later["waiting"]
    viva.call("stop", id=cancelled["task_id"])
    viva.restart()
    assert [each["task_id"] for each in viva.call("queue.list")] == [a["task_id"] for a in (later, urgent, plain)]
    assert "max_running is 2" in viva.ctl("status").stdout
    release(viva, held[0])
    assert viva.wait(urgent)["finished_at"] <= viva.wait(plain)["started_at"]
    assert "cancelled" in viva.refused("wait", id=cancelled["task_id"]).message

    viva.call("queue.pause")
    paused = viva.run("true")
    assert "paused" in paused["waiting"]
    viva.restart().call("queue.resume")
    assert viva.wait(paused)["success"]
    assert viva.wait(viva.run("true", not_before="in 1s"))["success"]
    assert [each["status"] for each in viva.json("stop", "--all")] == ["stopped"]
    assert viva.call("status")["counts"]["queued"] == 0


def test_a_worktree_has_one_writer(viva, repo):
    first = viva.run(HOLD, repo=repo)
    second = viva.call("dispatch", task=first["task_id"], to="dev", prompt="test -e go")
    reader = viva.call("dispatch", task=first["task_id"], to="dev", prompt="true", mode="read_only")
    assert first["execution_id"] in second["waiting"]
    assert viva.wait(reader)["success"]
    assert viva.refused("task.close", id=first["task_id"]).code == "CONFLICT"
    release(viva, first)
    assert viva.wait(first["task_id"])["success"]
    assert len(viva.call("executions", task=first["task_id"])) == 3
    viva.call("task.close", id=first["task_id"])
    assert "closed" in viva.refused("dispatch", task=first["task_id"], to="dev").message


def test_text_reaches_the_worker_unaltered(viva):
    viva.catalog(
        workers=[{"name": "copy", "command": "/bin/sh", "args": ["-c", "cat > got"], "prompt": "text"}],
        engines=[{"id": "copy", "tool": "copy"}],
    )
    viva.member("copier", engine="copy")
    text = "-n $(circus.env.HOME) ((circus.wid)) {cwd} `id` 'a' \"b\" \\n\t中文 🙂\n\n" + "x" * 300_000 + "\n"
    done = viva.json("run", "-", "--to", "copier", "--no-repo", "--wait", input=text)
    assert (Path(done["work_location"]["path"]) / "got").read_bytes() == text.encode()


def test_an_unavailable_tool_fails_the_dispatch(viva):
    viva.member("claudia", engine="claude")
    refusal = viva.refused("run", text="hi", to="claudia", no_repo=True)
    assert (refusal.code, "claude" in refusal.message, viva.call("task.list")) == ("UNAVAILABLE", True, [])

    tool = viva.program("tool", "true")
    viva.catalog(workers=[{"name": "tool", "command": str(tool)}], engines=[{"id": "tool", "tool": "tool"}])
    viva.call("member.set", name="claudia", engine="tool")
    assert viva.events("member.engine_changed")[0]["data"] == {"from": "claude", "to": "tool"}
    viva.call("queue.pause")
    queued = viva.run("hi", "claudia")
    tool.unlink()
    viva.call("queue.resume")
    assert "does not exist" in viva.refused("wait", id=queued["task_id"]).message
    assert [each["id"] for each in viva.call("status")["attention"]] == [queued["task_id"]]
    assert viva.call("executions") == []
    viva.call("member.set", name="dev", tools=["codex"])
    assert "may use only codex" in viva.refused("run", text="true", to="dev", no_repo=True).message


def test_bad_input_names_its_cause_and_loses_nothing(viva, tmp_path):
    empty = tmp_path / "empty"
    empty.mkdir()
    git(empty, "init", "-q")
    base = {"text": "true", "to": "dev", "no_repo": True}
    for change, cause in [
        ({"to": "nobody"}, "no member 'nobody'"),
        ({"text": " \n"}, "empty"),
        ({"timeout": "soon"}, "soon"),
        ({"no_repo": False, "repo": [str(empty)]}, "no commit"),
        ({"no_repo": False, "repo": [str(viva.bin)]}, "not in a git repository"),
        ({"allow_write": [str(viva.home / "config")]}, "Viva's home"),
        ({"pass_env": ["UNSET"]}, "UNSET is not set"),
        ({"allow": ["push"]}, "push"),
    ]:
        assert cause in viva.refused("run", **base | change).message
    assert viva.call("task.list") == []
    assert viva.refused("config.set", key="max_running", value="0").code == "INVALID"
    assert "max_running" in viva.refused("config.get", key="max_runing").hint
    assert viva.refused("member.add", name="dev", role="developer", engine="shell").code == "CONFLICT"
    assert viva.json("run", "--to", "dev", code=2)["error"]["code"] == "USAGE"

    (viva.home / "config" / "roles.json").write_text('{"roles": [{"id": "developer", "default_mode": "rw"}]}')
    message = viva.refused("catalog", name="roles").message
    assert all(part in message for part in ("roles.json", "developer", "default_mode"))
    assert viva.call("status")["attention"][0]["text"] == message
    assert viva.finish("true")["success"]


def test_a_batch_is_queued_whole_or_not_at_all(viva, repo, tmp_path):
    lines = [{"text": "echo 一"}, {"text": "exit 3", "no-repo": True}, {"text": "pwd", "mode": "read_only"}]
    batch = tmp_path / "batch.jsonl"
    batch.write_bytes(("\ufeff" + "\r\n\r\n".join(map(json.dumps, [*lines, {"text": "x", "to": "who"}]))).encode())
    error = viva.json("run", "--batch", batch, "--to", "dev", "--repo", repo, code=1)["error"]
    assert (error["message"], viva.call("task.list")) == ("line 7: there is no member 'who'", [])
    batch.write_bytes(("\ufeff" + "\r\n\r\n".join(map(json.dumps, lines))).encode())
    done = viva.json("run", "--batch", batch, "--to", "dev", "--repo", repo, "--wait", code=1)
    assert [each["work_location"]["kind"] for each in done] == ["worktree", "scratch", "repository"]
    tally = viva.json("wait", "--all", code=1)
    assert (tally["count"], [each["id"] for each in tally["executions"]]) == (3, [done[1]["id"]])
    assert [(each["status"], each["recoverable"]) for each in done][:2] == [("completed", False), ("failed", True)]


def test_the_check_runs_confined_after_the_agent_and_survives_a_crash(viva, repo, tmp_path):
    outside = viva.owner_home / "outside"
    check = f"echo once >> checks; {HOLD}; touch '{outside}'; echo broken; exit 1"
    started = viva.run("echo a > a", repo=repo, check=check)
    worktree = Path(viva.call("show", id=started["task_id"])["work_location"]["path"])
    until((worktree / "checks").exists)
    during = viva.restart().call("show", id=started["task_id"])
    assert (during["status"], during["attention"], during["success"]) == ("completed", ["check_pending"], False)
    done = release(viva, started)
    assert (done["attention"], done["success"], done["recoverable"]) == (["check_failed"], False, True)
    assert "broken" in Path(done["check"]["output_path"]).read_text()
    assert ((worktree / "checks").read_text(), outside.exists()) == ("once\n", False)

    again = viva.wait(viva.call("continue", id=done["id"], text='grep -c broken "$VIVA_BRIEF"'))
    assert (again["continues"], again["work_location"], again["exit_code"]) == (done["id"], done["work_location"], 0)
    assert viva.finish("true", check="true")["success"]
    stuck = viva.run("true", check="touch begun; sleep 100")
    until((viva.home / "scratch" / stuck["task_id"] / "begun").exists)
    assert viva.call("stop", id=stuck["task_id"])["attention"] == ["check_failed"]


def test_passed_values_come_from_the_caller_and_stay_out_of_the_database(viva):
    arguments = ("run", 'echo "$COLOUR $MY_TOKEN"', "--to", "dev", "--no-repo", "--wait")
    values = {"COLOUR": "teal", "MY_TOKEN": "hunter2hunter2"}
    done = viva.json(*arguments, "--pass-env", "COLOUR", "--pass-env", "MY_TOKEN", env=values)
    assert done["summary"].startswith("teal [redacted]")
    assert not any(b"hunter2" in file.read_bytes() for file in viva.home.glob("vivad.db*"))
    viva.call("task.close", id=done["task_id"])
    assert list((viva.home / "passed").iterdir()) == []


def test_output_fits_the_terminal_and_cannot_drive_it(viva):
    from rich.cells import cell_len

    viva.finish(": " + "修复登录页面的错误" * 20 + "\x1b]0;title\x07; exit 1")
    for command in (["status"], ["executions"], ["task", "list"], ["events"]):
        screen = viva.ctl(*command, env={"COLUMNS": "60"}).stdout
        assert "\x1b" not in screen
        assert max(map(cell_len, screen.splitlines())) <= 60
    viva.call("dismiss", all=True)
    assert viva.call("status")["counts"]["attention"] == 0
    assert set(viva.call("member.show", name="dev")) == {"id", "name", "role", "engine", "tools", "notes", "created_at"}


def test_a_database_that_cannot_be_opened_is_waited_out_like_any_shortage(tmp_path):
    with pytest.raises(sqlite3.OperationalError) as unopened:
        sqlite3.connect(tmp_path / "no such folder" / "vivad.db")
    with closing(sqlite3.connect(":memory:")) as db, pytest.raises(sqlite3.OperationalError) as mistaken:
        db.execute("SELECT nothing")
    assert (is_shortage(unopened.value), is_shortage(mistaken.value)) == (True, False)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs prlimit")
def test_a_worktree_that_lacks_descriptors_waits_for_them(stopped, repo):
    viva = stopped.start()
    viva.member("dev")
    assert viva.finish("true", repo=repo)["success"]
    viva.call("queue.pause")
    queued = viva.run("git commit -q --allow-empty -m Work", repo=repo)
    used = set(map(int, os.listdir(f"/proc/{viva.process.pid}/fd")))
    two_spare = sorted(set(range(200)) - used)[2]  # too few for the pipes of a git
    limits = resource.prlimit(viva.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(viva.process.pid, resource.RLIMIT_NOFILE, (two_spare, limits[1]))
    viva.call("queue.resume")
    until(lambda: viva.events("dispatch.postponed") or not viva.call("queue.list"))
    resource.prlimit(viva.process.pid, resource.RLIMIT_NOFILE, limits)
    assert viva.wait(queued)["success"]
