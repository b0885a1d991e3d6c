"""The daemon of release 0.1.0, from this repository's history, with a home in which everything has happened."""

import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.harness import make_repository, until
from support.knowledge import Inside, add, claude_transcript, skill_folder

RELEASE = "f2d6320"
GATED = "echo before; until [ -e {gate} ]; do sleep 0.02; done; echo after"


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    command = ["git", "archive", RELEASE, "vivad", "vivactl", "supervisor", "config", "pyproject.toml"]
    archive = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True)
    assert archive.returncode == 0, f"{archive.stderr.decode()}In a shallow clone, run `git fetch --unshallow`."
    subprocess.run(["tar", "-xf", "-", "-C", folder], input=archive.stdout, check=True)
    return folder


@pytest.fixture
def released(stopped, source, repo):
    """`viva` is the released daemon. `flying` and `checking` go on until `gate` exists."""
    viva, gate = stopped, stopped.root / "gate" / "open"
    env = viva.env | {"PYTHONPATH": f"{source}:{source}/supervisor"}
    viva.process = subprocess.Popen([sys.executable, "-m", "vivad"], env=env, cwd=source, stdin=subprocess.DEVNULL)
    until(lambda: viva.answers() or viva.process.poll() is not None)
    assert viva.process.poll() is None, "the released daemon did not start"
    viva.member("dev")
    viva.member("小李", role="reviewer")
    viva.call("config.set", key="max_running", value=7)
    _teach(viva)
    work = _finish_work(viva, repo)

    gate.parent.mkdir()
    gated, shown = GATED.format(gate=gate), {"allow_write": [str(gate.parent)]}
    flying = viva.run(f"{gated}; git commit -q --allow-empty -m 飞", repo=repo, **shown)
    check = f"touch {gate.parent}/checking; {gated}"
    checking = viva.run("git commit -q --allow-empty -m checked", repo=repo, check=check, **shown)
    waiting = viva.run("echo next", repo=repo, after=[flying["task_id"]])
    later = viva.run("echo later", not_before="2099-01-01T00:00:00Z", priority=3, timeout="5m")
    until((gate.parent / "checking").exists)
    flying, checking = (until(lambda t=t: viva.call("executions", task=t["task_id"]))[0] for t in (flying, checking))
    until(lambda: viva.output(flying["id"]))
    return SimpleNamespace(viva=viva, gate=gate, flying=flying, checking=checking, waiting=waiting, later=later, **work)


def _teach(viva):
    first = add(viva, "登录", "Sessions end after an hour.")
    viva.call("knowledge.supersede", id=first, reason="measured", body="Sessions end after a day.", provenance="a test")
    add(viva, "Tabs", kind="personal_memory", member="小李")
    viva.call("principle.add", member="dev", text="先写测试")
    viva.call("skill.import", path=str(skill_folder(viva.root, "logo", logo=b"\xff\0")), members=["dev"])
    viva.call("session.import", member="dev", paths=[str(claude_transcript(viva.root / "t.jsonl", "s", "souvenir"))])


def _finish_work(viva, repo):
    commit = "echo made >f; git add f; git commit -qm made"
    done = viva.finish(commit, repo=repo, check="test -e f")
    assert done["success"]
    assert not viva.finish(commit, repo=repo, check="echo red; exit 2")["success"]
    assert viva.finish("echo broken; exit 3")["exit_code"] == 3
    viva.wait(viva.call("dispatch", task=done["task_id"], to="小李", mode="read_only", prompt="cat f"))

    terms = {"to": "小李", "task": done["task_id"], "mode": "read_only"}
    viva.call("grant.issue", actions=["dispatch"], max_runs=2, **terms)
    viva.call("grant.revoke", id=viva.call("grant.issue", actions=["stop"], **terms)["id"], reason="enough")

    answered = viva.root / "answered"
    answered.mkdir()
    asking = viva.run(GATED.format(gate=answered / "go"), allow=["dispatch"], allow_write=[str(answered)])
    with (run := Inside(viva, asking["execution_id"])).client:
        run.call("ask", text="哪个数据库?")
    (answered / "go").touch()
    asked = viva.wait(asking)
    assert asked["question"] == "哪个数据库?"

    halted = viva.run("echo up; exec sleep 600")["execution_id"]
    until(lambda: viva.output(halted))
    viva.call("stop", id=halted)
    assert viva.wait(halted)["status"] == "stopped"

    viva.call("schedule.add", name="nightly", text="echo fired", to="dev", no_repo=True, cron="0 3 29 2 *")
    viva.call("schedule.run", id="nightly")
    viva.wait(until(lambda: viva.call("schedule.history", id="nightly")[0]["task_id"]))

    viva.call("queue.pause")
    viva.call("stop", id=viva.run("echo cancelled")["task_id"])
    moved = make_repository(viva.root / "moved")
    viva.run("echo never", repo=moved)
    moved.rename(viva.root / "elsewhere")
    viva.call("queue.resume")
    until(lambda: viva.events("dispatch.failed"))
    return {"done": done, "asked": asked}
