"""A pool as its owner uses it. The parts of one long scenario share two machines and one Temporal."""

import asyncio
import json
import os
import re
import socket
import ssl
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

import psutil
import pytest
from temporalio.client import Client as Temporal
from temporalio.service import RPCError

from agents.recorded import result
from agents.replaying import FINE, emitting
from support import clis
from support.harness import git, make_repository, until
from support.model_stub import ModelStub
from support.pools import TEMPORAL, Pool
from support.servers import web_server
from vivactl.client import Client, Refusal
from vivad.system.listing import matching

SECRET = "only-on-mini-0123456789"
HUNGRY = f"{sys.executable} -c 'import time; x = bytearray(b\"x\") * (150 << 20); time.sleep(60)'"
needs_temporal = pytest.mark.skipif(not TEMPORAL.exists(), reason="Temporal is not installed")


def test_one_machine_alone_loads_nothing_of_the_pool_and_is_told_how_to_get_one(viva):
    loaded = "import sys, vivad.app.main; print([m for m in sys.modules if m.startswith(('temporal', 'vivad.pool'))])"
    assert subprocess.run([sys.executable, "-c", loaded], capture_output=True, text=True).stdout == "[]\n"
    assert viva.finish("true", on="any")["machine"] is None
    assert "machine add" in viva.refused("run", text="true", to="dev", no_repo=True, on="mini").hint
    assert "temporalio-cli" in viva.refused("pool.start", temporal="/nowhere/temporal").hint
    assert (
        viva.refused("pool.start", key_file="/key").code == viva.refused("pool.start", address="host").code == "USAGE"
    )
    assert not viva.call("pool.status")["on"] and not (viva.home / "pool").exists()


@needs_temporal
def test_a_pool_of_two():
    with Pool() as pool, ModelStub() as stub:
        first, mini = pool.first, pool.machine("小mini")
        mini.env["DEPLOY_TOKEN"] = SECRET
        clis.configure(mini.home, mini.owner_home, claude=stub)
        first.catalog(engines=[{"id": "claude", "tool": "claude", "model": clis.MODELS["claude"]}])
        clis.start(mini)
        first.start().member("dev")
        first.ctl("pool", "start", "--temporal", TEMPORAL)
        assert "小mini" in first.ctl("pool", "add", "小mini").stdout
        assert "就绪" in first.ctl("pool", "status", env={"LANGUAGE": "zh_CN", "LC_ALL": ""}).stdout
        assert any(it["check"] == "pool" and it["status"] == "ok" for it in first.call("doctor"))
        repo = make_repository(first.root / "my 项目")
        (gates := pool.root / "gates").mkdir()
        first.call("config.set", key="integration", value="off")
        first.call("repo.set", path=str(repo), on="小mini", allow_write=[str(gates)])
        for part in (
            work_is_set_up_checked_mended_and_landed,
            a_run_passes_the_same_gate_and_keeps_its_machines_secrets,
            nothing_differs_there_unsaid,
            an_agent_that_only_the_other_machine_has,
            the_first_machines_limits_hold_there,
            a_new_login_there_lifts_its_hold,
            temporal_gives_nobody_anything,
            a_client_of_temporal_changes_no_run,
            a_silent_machine,
            a_machine_takes_what_its_memory_allows,
            a_reboot_repeats_nothing,
            work_that_cannot_arrive_is_no_success,
            a_restore_ends_no_run_that_it_does_not_know,
            a_temporal_of_ones_own,
        ):
            part(Scene(pool, first, mini, repo, gates, stub))
        assert not first.errors() and not mini.errors()


class Scene:
    def __init__(self, pool, first, mini, repo, gates, stub):
        vars(self).update(pool=pool, first=first, mini=mini, repo=repo, gates=gates, stub=stub)

    def hold(self, name, then="true", first="true", task=None, **options):
        """A run that has begun, and goes on once its gate is opened."""
        gate = self.gates / name
        text = f"{first}; echo $$ > {gate}.begun; until [ -e {gate} ]; do sleep 0.1; done; {then}"
        if task:
            self.first.call("dispatch", task=task, to="dev", prompt=text)
        task = task or self.first.run(text, repo=self.repo, **options)["task_id"]
        until(gate.with_suffix(".begun").exists)
        return self.first.call("show", id=task)["id"]


def work_is_set_up_checked_mended_and_landed(it):
    first, repo = it.first, it.repo
    (notes := it.pool.root / "说明.txt").write_text("attached\n")
    (repo / ".gitignore").write_text("built\n")
    git(repo, "add", ".")
    git(repo, "commit", "-qm", "Ignore")
    first.call("repo.set", path=str(repo), setup="echo made >> built")
    text = """cat "$(sed -n 's/^- \\(.*说明.txt\\)$/\\1/p' "$VIVA_BRIEF")" built
        if [ -n "$VIVA_ROUND" ]; then echo 2 > 二; else echo 1 > one
        git rm -q README.md; git add one; git commit -qm 1; fi"""
    task = first.run(text, repo=repo, attach=[str(notes)], check="touch residue; test -e 二", fix=1)["task_id"]
    first.wait(task)
    second, failed = first.call("executions", task=task)
    assert (failed["verdict"], second["verdict"]) == ("completed (check_failed)", "completed")
    assert second["machine"] == "小mini" and first.output(second["id"]) == "attached\nmade\n"
    mirror = second["work_location"]["path"]
    assert not os.path.exists(f"{mirror}/built") and first.call("allowed", id=second["id"])["sandboxed"]

    # What the owner changes here goes there, and the task stays on its machine.
    with open(f"{mirror}/one", "w") as file:
        file.write("edited\n")
    first.call("dispatch", task=task, to="dev", prompt="cat one built", check="true", on="any")
    assert first.wait(task)["summary"] == "edited\nmade"
    first.call("repo.set", path=str(repo), unset=["setup"])
    first.ctl("land", task, cwd=repo)
    assert git(repo, "ls-files", "-z").split("\0") == [".gitignore", "one", "二", ""]
    for command in ("status", "report"):
        here, there = until(lambda it=command: re.findall("(?s)(.*)On 小mini:(.*)", first.ctl(it).stdout))[0]
        assert "listed under the pool's first machine" in there and "Nothing" not in there and "the pool" not in here
    assert git(repo, "log", "-1", "--format=%an", "--grep=^1$") == "Owner"
    first.ctl("worktree", "clean", task, "--discard", cwd=repo)  # the check left a file
    until(lambda: not matching(it.mini.home, f"guests/worktrees/*/{task}"))
    assert not list(it.mini.home.glob("guests/repositories/*/.git/refs/viva/discarded/*"))

    (repo / "one").write_text("not committed\n")
    read = first.finish("cat one; touch x 2>/dev/null || echo refused", repo=repo, mode="read_only")
    assert (read["machine"], read["summary"]) == ("小mini", "not committed\nrefused")
    git(repo, "checkout", "one")

    first.call("repo.set", path=str(repo), setup="echo no compiler; exit 4")
    task = first.run("true", repo=repo)["task_id"]
    problem = until(lambda: first.call("task.show", id=task)["problem"])
    assert problem.startswith("on 小mini, the setup command") and problem.endswith("no compiler")
    first.call("repo.set", path=str(repo), unset=["setup"])


def a_run_passes_the_same_gate_and_keeps_its_machines_secrets(it):
    first = it.first
    text = f"""vivactl config set sandbox off; ls {it.mini.home}/vivad.sock
        vivactl run 'echo child' --to dev --wait >/dev/null && echo "token $DEPLOY_TOKEN"; vivactl ask 好吗"""
    passed = {"pass_env": ["DEPLOY_TOKEN"], "env": {"DEPLOY_TOKEN": "the-first-machines-own"}}
    run = first.finish(text, on="小mini", allow=["dispatch", "create_task"], allow_mode="write", **passed)
    output = first.output(run["id"])
    assert "FORBIDDEN" in output and "No such file" in output and run["question"] == "好吗"
    assert "token [" in output and SECRET not in output
    assert first.events("authority.refused")[0]["execution_id"] == run["id"]

    # The task is on the other machine, where `any` would keep it, but the value is this one's.
    own = 'test "$DEPLOY_TOKEN" = the-first-machines-own'
    task = first.finish("true", on="小mini")["task_id"]
    kept = first.wait(first.call("dispatch", task=task, to="dev", prompt=own, on="any", **passed))
    assert kept["success"] and kept["machine"] is None


def nothing_differs_there_unsaid(it):
    first, repo = it.first, make_repository(it.first.root / "local")
    (repo / ".git/info").mkdir(exist_ok=True)
    (repo / ".git/info/exclude").write_text("CLAUDE.local.md\n")
    (repo / "CLAUDE.local.md").write_text("Use tabs\n")
    (hooks := first.owner_home / "hooks").mkdir()
    (hooks / "pre-commit").symlink_to(first.program("scan", "true"))
    (first.owner_home / "ignored").write_text("*.key")
    before = (settings := first.owner_home / ".gitconfig").read_text()
    settings.write_text(f"{before}[core]\nhooksPath = ~/hooks\nexcludesFile = ~/ignored\n")
    text = 'grep -x "Use.tabs" "$VIVA_BRIEF"; touch a.key CLAUDE.local.md; git status --short'
    absent = str(it.mini.home / "logs")  # which that machine opens to no run
    run = first.finish(text, repo=repo, on="小mini", allow_read=[absent])
    assert (run["summary"], run["detail"]) == ("Use tabs", f"On 小mini it ran without {hooks}, {absent}.")
    assert first.wait(first.call("dispatch", task=run["task_id"], to="dev", prompt="true"))["machine"] is None
    settings.write_text(before)

    # `any` waits for this machine rather than go without a path, and a task that is there comes back for one.
    first.call("config.set", key="max_running", value=1)
    busy, wanting = it.hold("busy", on="here"), first.run("true", on="any", allow_read=[absent])
    until(lambda: f"小mini: it lacks the allowed path {absent}" in first.call("why", id=wanting["task_id"])["why"])
    there = first.finish("true", on="any", allow_read=[str(it.gates)])
    back = first.call("dispatch", task=there["task_id"], to="dev", prompt="true", allow_read=[absent])
    (it.gates / "busy").touch()
    assert [first.wait(each)["machine"] for each in (busy, wanting, back)] == [None] * 3 and there["machine"]
    first.call("config.set", key="max_running", value=4)

    text = 'grep -c "^The worktrees.* not on this machine" "$VIVA_BRIEF" | tee notes'
    later = first.finish(text, on="小mini", after=[run["task_id"]])
    assert later["summary"] == "1" and f"without {run['work_location']['path']}." in later["detail"]
    assert later["detail"].endswith(f"stay on 小mini, in {it.mini.home}/guests/scratch/{later['task_id']}.")
    again = first.call("dispatch", task=later["task_id"], to="dev", prompt="true", after=[run["task_id"]], on="any")
    assert first.wait(again)["machine"] is None


def an_agent_that_only_the_other_machine_has(it):
    first, stub = it.first, it.stub
    first.member("ann", engine="claude")
    assert first.refused("run", text="x", to="ann", no_repo=True).code == "UNAVAILABLE"
    stub.play({"shell": "git commit -q --allow-empty -m 工作"}, {"tool": "unfinished", "args": {"text": "by MCP"}})
    run = first.finish("Work", to="ann", repo=it.repo, on="any")
    assert run["success"] and run["account"].endswith("@小mini") and run["evidence"][0]["commits_total"] == 1
    assert first.call("task.show", id=run["task_id"])["unfinished"] == ["by MCP"]
    stub.play(error={"status": 401})
    again = first.wait(first.call("continue", id=run["id"], text="More"))
    assert again["resumed"] and again["failure_reason"] == "auth_failed"
    task = first.run("Next", to="ann", on="any")["task_id"]
    assert f"小mini: account {run['account']} is on hold" in first.call("why", id=task)["why"]
    first.call("stop", all=True)


def a_new_login_there_lifts_its_hold(it):
    """From here on, `claude` there runs the task's text as a script."""
    first, login = it.first, it.mini.owner_home / ".claude/.credentials.json"
    assert not first.events("account.resumed")
    login.parent.mkdir(exist_ok=True)
    login.write_text('{"claudeAiOauth": {"refreshToken": "the-old-one"}}')
    worker = {"name": "claude", "command": "/bin/sh", "args": ["{prompt_file}"], "prompt": "text"}
    it.mini.catalog(workers=[worker], engines=[{"id": "claude", "tool": "claude", "model": clis.MODELS["claude"]}])
    refusal = emitting(result("Invalid API key", is_error=True, api_error_status=401))
    run = first.run(f"if [ -e tried ]; then\n{FINE}exit; else touch tried\n{refusal}exit 1; fi", to="ann", on="小mini")
    until(lambda: len(first.events("account.held")) == 2 and first.call("status")["queued"])  # as it can be refreshed
    assert "until the login changes" in first.call("why", id=run["task_id"])["why"]
    assert len(first.events("account.resumed")) == 1
    login.write_text('{"claudeAiOauth": {"refreshToken": "the-new-one"}}')
    assert first.wait(run["task_id"])["success"]
    assert [each["data"]["why"] for each in first.events("account.resumed")] == ["the login changed"] * 2


def the_first_machines_limits_hold_there(it):
    first, lowered = it.first, {"max_output_mb": 1, "max_processes": 20, "memory": "100M", "setup_timeout": "0.1s"}
    before = {each["key"]: each["value"] for each in first.call("config.list")}
    for key, value in lowered.items():
        first.call("config.set", key=key, value=value)
    texts = "yes", "for n in $(seq 40); do sleep 600 & done; wait", HUNGRY
    loud, many, hungry = map(first.wait, [first.run(text, on="小mini") for text in texts])
    assert loud["failure_reason"] == "output_limit" and len(first.output(loud["id"])) == 1 << 20
    assert "over 20 processes" in many["detail"] and "limit of 100" in hungry["detail"]
    first.call("repo.set", path=str(it.repo), setup="sleep 600")
    task = first.run("true", repo=it.repo)["task_id"]
    assert "ended after 0.1s" in until(lambda: first.call("task.show", id=task)["problem"])
    first.call("repo.set", path=str(it.repo), unset=["setup"])

    under_way = it.hold("under_way")
    first.call("config.set", key="timeout", value="0.1s")
    assert first.wait(under_way)["verdict"] == "stopped (timeout)"
    for key in (*lowered, "timeout"):
        first.call("config.set", key=key, value=before[key])


def temporal_gives_nobody_anything(it):
    first = it.first
    (server,) = it.pool.helpers(first, "start-dev")
    listening = [each.laddr for each in server.net_connections("tcp") if each.status == psutil.CONN_LISTEN]
    assert {each.ip for each in listening} == {"127.0.0.1"}
    with web_server() as other:
        hosts = [f"localhost:{port}" for port in (other.port, *(each.port for each in listening))]
        ask = "curl -s -m 5 -o /dev/null -w '%{http_code} '"
        text = "; ".join(f"{ask} {way} http://{host}/" for host in hosts for way in ("", "--noproxy ''"))
        opened, relayed, *closed = first.finish(f"{text}; true", allow_host=hosts)["summary"].split()
        curl = f"until curl -sf --noproxy '' -o /dev/null http://localhost:{other.port}/; do sleep 0.1; done"
        waiting = it.hold("allowed", curl)
        (it.gates / "allowed").touch()
        first.call("repo.set", path=str(it.repo), allow_host=hosts[:1])
        assert first.wait(waiting)["success"]
    assert opened == relayed != "000" and set(closed) <= {"000", "403"}

    async def forge_and_read():
        client = await Temporal.connect(f"127.0.0.1:{front_end(server)}")
        histories = [history async for history in client.list_workflows().map_histories()]
        start = histories[0].events[0].workflow_execution_started_event_attributes
        given = [each.data.decode().strip('"') for each in start.input.payloads]
        await client.start_workflow("offer", args=given, id="forged", task_queue=start.task_queue.name)
        payloads = [event.SerializeToString() for history in histories for event in history.events]
        return given[0], b"".join(payloads)

    before = first.call("status")["counts"]
    offer, seen = asyncio.run(forge_and_read())
    assert not [word for word in ("项目", "vivactl", "小mini", str(first.home), SECRET) if word.encode() in seen]
    (claims,) = it.mini.home.glob("pool-*.c")
    with Client(str(claims)) as worker:
        assert worker.call("pool.claim", offer=offer)["answer"] == "gone"
        for command in ("status", "executions", "pool.offers"):
            with pytest.raises(Refusal, match="may not ask"):
                worker.call(command)
    assert first.call("status")["counts"] == before

    # Nor does a machine reach the socket of a run that is not its own.
    own = it.hold("own", on="here")
    with socket.socket(socket.AF_UNIX) as door:
        door.connect(str(claims.with_suffix(".d")))
        door.sendall(f"CONNECT {own} HTTP/1.1\r\n\r\n".encode())
        assert door.recv(100) == b""
    first.call("stop", id=own)


def a_client_of_temporal_changes_no_run(it):
    """A run with `--network host` could be one. The worker is stopped meanwhile, so that the offer stays open."""
    first, starts = it.first, it.gates / "starts"
    (server,), (worker,) = it.pool.helpers(first, "start-dev"), it.pool.helpers(it.mini, "vivactl.pool.worker")
    later = first.run("true", on="小mini", not_before="2h")["task_id"]
    worker.suspend()
    began = datetime.now(UTC)
    text = f"echo once >> {starts}; until [ -e {starts}.over ]; do sleep 0.1; done; exit 3"
    task = first.run(text, repo=it.repo)["task_id"]

    async def meddle():
        client = await Temporal.connect(f"127.0.0.1:{front_end(server)}")
        running = "ExecutionStatus = 'Running'"
        while not (found := [it async for it in client.list_workflows(running) if it.start_time > began]):
            await asyncio.sleep(0.05)
        name, ended = found[0].id, set()
        start = (await client.get_workflow_handle(name).fetch_history()).events[0]
        offer, its_queue = (
            json.loads(it.data) for it in start.workflow_execution_started_event_attributes.input.payloads
        )

        async def offered_anew():
            while True:
                with suppress(RPCError):
                    seen = await client.get_workflow_handle(name).describe()
                    if seen.run_id not in ended and seen.raw_description.pending_activities:
                        ended.add(seen.run_id)
                        return seen
                await asyncio.sleep(0.02)

        async def forge(round):
            for number, id in enumerate((offer, offer, later, "x" * 200, 7)):
                place = {"id": f"forged-{round}-{number}", "task_queue": queue}
                await client.start_workflow("offer", args=[id, its_queue], **place)

        workflow, queue = client.get_workflow_handle(name), (await offered_anew()).task_queue
        await workflow.terminate()
        await offered_anew()
        await workflow.cancel()
        await offered_anew()
        await client.get_async_activity_handle(workflow_id=name, run_id=None, activity_id="1").complete(True)
        await offered_anew()
        assert not first.call("executions", task=task) and not starts.exists()
        await forge("before")
        worker.resume()
        until(starts.exists)
        await forge("after")
        for id in (name, *(f"forged-{round}-{number}" for round in ("before", "after") for number in range(5))):
            with suppress(RPCError):
                await client.get_workflow_handle(id).terminate()

    try:
        asyncio.run(asyncio.wait_for(meddle(), 25))  # less than an offer takes to lapse
    finally:
        worker.resume()
    assert first.call("show", id=task)["verdict"] == "running"
    starts.with_suffix(".over").touch()
    assert first.wait(task)["verdict"] == "failed (exit code 3)" and starts.read_text() == "once\n"
    assert [len(first.call("executions", task=each)) for each in (task, later)] == [1, 0]
    first.call("stop", id=later)


def front_end(server):
    return int(server.cmdline()[server.cmdline().index("--port") + 1])


def a_silent_machine(it):
    first, sshd = it.first, it.pool.sshds["小mini"]
    it.mini.call("config.set", key="max_running", value=7)
    talking = f"until [ -e {it.gates}/enough ]; do echo on; sleep 0.2; done"
    stopped, given_up = it.hold("stopped"), it.hold("given_up", "echo there > x", first="echo there > begun")
    asking = it.hold("asking", "vivactl ask 在吗")
    first.call("config.set", key="linger", value="0.1s")
    first.call("config.set", key="stop_grace_seconds", value=600)
    answered = first.run(f"trap '' TERM; touch x\n{FINE}exec sleep 600", to="ann", repo=it.repo)["task_id"]
    until(lambda: [run for run in first.call("executions", task=answered) if run["status"] == "stopped"])
    first.call("config.set", key="stop_grace_seconds", value=5)
    checked = first.run("true", repo=it.repo, check=f"touch {it.gates}/checking; {talking}")
    until((it.gates / "checking").exists)
    (it.gates / "late").touch()
    late, overdue = (
        it.hold("late", f"{talking}; git commit -q --allow-empty -m late", stall="3s"),
        it.hold("overdue", timeout="3s"),
    )
    sshd.freeze()
    (it.gates / "asking").touch()
    assert "no free slot" in first.run("true", on="小mini")["waiting"]
    until(lambda: first.call("show", id=late)["verdict"] == "running (out_of_reach)")
    assert "on 小mini, out of reach since" in first.ctl("status").stdout
    assert "out of reach" in first.ctl("show", late).stdout and "out_of_reach" in first.ctl("report").stdout
    assert first.call("why", id=late)["why"].startswith("It is out of reach")
    assert first.refused("pool.stop").code == first.refused("pool.remove", name="小mini").code == "CONFLICT"
    assert f"{stopped} goes on until it is back" in first.ctl("stop", stopped).stdout
    assert not first.call("show", id=stopped)["settled"]
    first.ctl("pool", "give-up", given_up)
    first.call("pool.give_up", id=first.call("show", id=answered)["id"])
    assert first.wait(answered)["verdict"] == "stopped (not_returned)"
    moved = first.wait(first.call("continue", id=given_up, text="echo here > x", on="here"))
    assert moved["success"] and moved["machine"] is None

    def has_ended(id):
        return (it.mini.home / "guests/runs" / id / "report.json").exists()

    (it.gates / "enough").touch()
    until(lambda: has_ended(overdue) and has_ended(late))  # by its own clock, while it is cut off
    assert not has_ended(stopped) and not first.call("show", id=late)["settled"]
    sshd.stop()
    sshd.start()
    verdicts = [first.wait(each)["verdict"] for each in (late, checked, overdue, stopped)]
    assert first.wait(asking)["question"] == "在吗"
    assert verdicts == ["completed", "completed", "stopped (timeout)", "stopped"]
    assert first.call("show", id=late)["evidence"][0]["commits"][0]["subject"] == "late"
    until(lambda: first.call("wait", all=True)["done"] and not os.listdir(it.mini.home / "guests/runs"))
    assert git(moved["work_location"]["path"], "grep", "--untracked", "-h", "here", "--", "x") == "here"

    # What the run that was given up had written is kept there, though its task goes on from this machine's state.
    assert first.wait(first.call("continue", id=moved["id"], text="cat x", on="小mini"))["summary"] == "here"
    (copy,) = it.mini.home.glob(f"guests/worktrees/*/{moved['task_id']}")
    kept = git(copy, "for-each-ref", "--format=%(refname)", f"refs/viva/replaced/{moved['task_id']}")
    assert git(copy, "show", f"{kept}:begun") == "there"


def a_machine_takes_what_its_memory_allows(it):
    """The earlier runs have shown what this repository's take. A run also outlives a graceful restart here."""
    first = it.first
    it.mini.call("config.set", key="min_free_memory", value="100%")
    it.mini.call("config.set", key="max_running", value=3)
    until(lambda: first.call("pool.status")["machines"][1]["slots"] == 3)
    alone, second = it.hold("alone"), first.run("true", repo=it.repo)
    assert "小mini: waiting for memory" in second["waiting"]
    it.mini.call("config.set", key="min_free_memory", value="1M")
    first.process.terminate()
    assert first.process.wait(30) == 0
    first.client.close()
    first.start()
    (it.gates / "alone").touch()
    assert first.wait(alone)["success"] and first.wait(second)["success"]


def a_reboot_repeats_nothing(it):
    """The power takes the run, and its claim with it."""
    id = it.hold("reboot")
    it.mini.close()
    folder = it.mini.home / "guests/runs" / id
    (folder / "claim").unlink()
    (folder / "intent.json").write_text('{"boot": "an earlier one", "at": 0}')
    (it.gates / "reboot.begun").unlink()
    it.mini.start()
    assert it.first.wait(id)["status"] == "exited" and not (it.gates / "reboot.begun").exists()


def work_that_cannot_arrive_is_no_success(it):
    first = it.first
    id = it.hold("clash", "echo theirs > one; git commit -qam theirs")
    mirror = first.call("show", id=id)["work_location"]["path"]
    with open(f"{mirror}/one", "w") as file:
        file.write("the owner's\n")
    assert first.call(
        "dispatch", task=first.call("show", id=id)["task_id"], to="dev", mode="read_only", prompt="cat one"
    )
    reader = until(lambda: (last := first.call("executions", limit=1)[0])["id"] != id and last["id"])
    assert first.wait(reader)["summary"] == "edited"  # It has not moved the worktree under the writer.
    (it.gates / "clash").touch()
    run = first.wait(id)
    assert run["verdict"] == "completed (not_returned)" and f"refs/viva/from-pool/{id}" in run["detail"]
    assert run["changed"] is None
    assert git(it.repo, "show", f"refs/viva/from-pool/{id}:one") == "theirs"
    assert git(mirror, "diff", "--no-color").endswith("+the owner's")

    commit = "head -c 9 /dev/urandom >> one; git commit -qam"
    detached = first.finish(f"git checkout -q --detach; {commit} detached", repo=it.repo)
    assert detached["success"] and detached["evidence"][0]["commits"][0]["subject"] == "detached"
    aside = first.finish(f"git checkout -q --detach; {commit} aside; git checkout -q -; {commit} kept", repo=it.repo)
    only = first.finish(f"git switch -qc viva/$VIVA_TASK/side; {commit} aside; git switch -q -", repo=it.repo)
    assert aside["evidence"][0]["commits"][0]["subject"] == "kept"
    for run in (aside, only):
        (left,), task = run["evidence"][0]["elsewhere"], run["task_id"]
        assert run["success"] and run["changed"] and run["evidence"][0]["note"].count("was left elsewhere") == 1
        assert git(it.repo, "log", "-1", "--format=%s", f"refs/viva/kept/{task}/{left[:10]}") == "aside"
        assert [flag["commit"] for flag in first.call("task.show", id=task)["result"]["flags"]] == [left]
    again = first.wait(first.call("continue", id=only["id"], text="true"))
    assert again["success"] and again["changed"] is False and again["evidence"][0]["elsewhere"] == [left]

    tree = "printf '100644 blob %s\\t.git\\n' $(echo x | git hash-object -w --stdin) | git mktree"
    forged = first.finish(f"git update-ref HEAD $(git commit-tree -p HEAD -m x $({tree}))", repo=it.repo)
    assert forged["failure_reason"] == "not_returned", forged
    assert git(forged["work_location"]["path"], "status", "--porcelain") == ""
    (copy,) = it.mini.home.glob(f"guests/worktrees/*/{forged['task_id']}")
    only_there, theirs = git(copy, "rev-parse", "HEAD"), it.mini.home / "guests/repositories" / copy.parent.name
    first.ctl("worktree", "clean", forged["task_id"], "--discard", cwd=it.repo)
    until(lambda: not copy.exists())
    assert git(theirs, "for-each-ref", "--contains", only_there, "refs/viva/discarded")
    assert first.finish(HUNGRY, on="小mini", memory="64M")["verdict"] == "stopped (out_of_memory)"


def a_restore_ends_no_run_that_it_does_not_know(it):
    first = it.first
    task = first.finish("true", repo=it.repo)["task_id"]
    first.call("backup.take")
    id = it.hold("restored", f"touch {it.gates}/restored.over; echo to the end", task=task)
    first.kill()
    first.ctl("backup", "restore", next(first.home.glob("backups/vivad-taken-*")).name)
    first.start().call("queue.resume")
    assert first.finish("true", on="小mini")["success"] and first.refused("show", id=id).code == "NOT_FOUND"
    after = first.call("dispatch", task=task, to="dev", prompt=f"test -e {it.gates}/restored.over")
    until(lambda: len(os.listdir(it.mini.home / "guests/runs")) > 1 and first.call("status")["queued"])
    assert first.finish("true", on="小mini")["success"] and len(first.call("executions", task=task)) == 1
    (it.gates / "restored").touch()
    assert first.wait(after)["success"]  # It has waited for the worktree.
    folder = it.mini.home / "guests/runs" / id
    until(lambda: not folder.exists() or (folder / "report.json").exists())
    assert (folder / "output.log").read_text() == "to the end\n"


def a_temporal_of_ones_own(it):
    first, key = it.first, it.pool.root / "key"
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (embedded,) = it.pool.helpers(first, "start-dev")
    argv = [TEMPORAL, "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", str(port), "-n", "viva"]
    own = subprocess.Popen(argv, env={"HOME": str(it.pool.root)}, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    it.pool.callback(own.wait)
    it.pool.callback(own.kill)
    key.write_text("\ufeffKEYZZZZZZZZZZZZZZZZZZZZZZZZ\r\n")
    with behind_tls(port, it.pool.root) as (address, authority, heard):
        until(lambda: any(it.laddr.port == port for it in psutil.Process(own.pid).net_connections()))
        first.call("pool.start", address=address, namespace="viva", ca_file=str(authority), key_file=str(key))
        assert first.finish("true", on="小mini")["success"]
        # Every connection carries the key. In HTTP/2's Huffman code, Z has eight bits: 11111101.
        spellings = [b"Z" * 20, *(bytes([(0xFDFD >> shift) & 0xFF]) * 20 for shift in range(8))]
        assert len(heard) >= 2 and all(any(each in said for each in spellings) for said in heard)
        assert not embedded.is_running() or embedded.status() == psutil.STATUS_ZOMBIE
        files = [path for home in (first.home, it.mini.home) for path in home.glob("[clpv]*/*") if path.is_file()]
        assert not [path for path in files if b"KEYZZZ" in path.read_bytes()]
        assert [each["name"] for each in first.json("pool", "remove", "小mini")["machines"]] == ["here"]
        assert not it.pool.helpers(it.mini, "vivactl.pool.worker")
        assert not first.json("pool", "stop")["on"] and not it.pool.helpers(first, "vivactl.pool.keeper")
    assert first.finish("true", repo=it.repo)["machine"] is None


@contextmanager
def behind_tls(port, folder):
    """Yields an address that leads to the port, its certificate, and what each caller has said."""
    key, certificate, heard = folder / "tls-key.pem", folder / "tls.pem", []
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=own"
    request += " -addext subjectAltName=DNS:localhost -addext basicConstraints=critical,CA:FALSE"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    context.set_alpn_protocols(["h2"])

    async def copy(reader, writer, kept):
        with suppress(OSError):
            while data := await reader.read(1 << 16):
                kept += data
                writer.write(data)
        writer.close()

    async def relay(reader, writer):
        answers, questions = await asyncio.open_connection("127.0.0.1", port)
        heard.append(said := bytearray())
        await asyncio.gather(copy(reader, questions, said), copy(answers, writer, bytearray()))

    async def serve():
        async with await asyncio.start_server(relay, sock=listener, ssl=context):
            await asyncio.to_thread(over.wait)

    listener, over = socket.create_server(("127.0.0.1", 0)), threading.Event()
    (thread := threading.Thread(target=asyncio.run, args=[serve()], daemon=True)).start()
    try:
        yield f"localhost:{listener.getsockname()[1]}", certificate, heard
    finally:
        over.set()
        thread.join(5)
