"""The daemon's home, socket, protocol and database."""

import fcntl
import json
import os
import resource
import signal
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing

import psutil
import pytest
import zmq

from support.harness import BIN, Viva, until
from vivad.api.run_socket import CONNECTIONS
from vivad.protocol.address import MESSAGE_LIMIT


@pytest.fixture
def send(viva):
    with zmq.Context() as context, context.socket(zmq.REQ) as socket:
        socket.linger, socket.rcvtimeo = 0, 30_000
        socket.connect(f"ipc://{viva.home}/vivad.sock")

        def exchange(message):
            socket.send(message if isinstance(message, bytes) else json.dumps(message).encode())
            return socket.recv_json()

        yield exchange


def test_one_private_daemon_with_no_port(viva):
    second = subprocess.run([BIN / "vivad"], env=viva.env, capture_output=True, text=True)
    assert second.returncode == 1
    assert "already running" in second.stderr
    assert viva.call("daemon.info")["pid"] == viva.process.pid
    modes = [stat.S_IMODE((viva.home / name).stat().st_mode) for name in ("", "vivad.sock", "vivad.db")]
    assert modes == [0o700, 0o600, 0o600]
    assert psutil.Process(viva.process.pid).net_connections("inet") == []
    entries = viva.json("daemon", "logs")
    assert any(entry["event"] == "daemon.ready" and entry["level"] == "info" for entry in entries)


def test_a_long_home_with_spaces_and_chinese(tmp_path):
    home = tmp_path / ("很长的 目录" * 12) / ("x" * 120)
    home.mkdir(parents=True)
    (home / "notes.txt").write_text("not Viva's")
    viva = Viva(tmp_path, home)
    try:
        assert "vivactl daemon start" in viva.ctl("status", code=3).stderr
        first = viva.json("daemon", "start")
        assert viva.json("daemon", "start")["pid"] == first["pid"]
        viva.member("dev")
        done = viva.finish('vivactl show "$VIVA_EXECUTION" --json')
        assert json.loads(viva.output(done["id"]))["id"] == done["id"]
        assert viva.json("daemon", "restart")["pid"] != first["pid"]
        assert viva.json("daemon", "stop") == {"stopped": True}
        assert viva.json("status", code=3)["error"]["code"] == "DAEMON_NOT_RUNNING"
    finally:
        viva.close()
    assert (home / "notes.txt").read_text() == "not Viva's"


def test_a_dead_or_frozen_daemon_is_reported(viva):
    os.kill(viva.process.pid, signal.SIGSTOP)
    assert "does not answer" in viva.ctl("status", code=3).stderr
    viva.kill()
    assert (viva.home / "vivad.sock").exists()
    assert "not running" in viva.ctl("member", "add", "late", "--role", "developer", "--engine", "shell", code=3).stderr
    assert [member["name"] for member in viva.start().call("member.list")] == ["dev"]


def test_bad_messages_get_an_answer(viva, send):
    good = {"v": 1, "id": "a", "command": "status"}
    cases = [
        (b"", "INVALID"),
        (b"\xff\xfe{", "INVALID"),
        (b"[]", "INVALID"),
        (b'{"v":1,"id":"a","command":"status","args":{"x":' + b"[" * 100_000, "INVALID"),
        (b" " * (MESSAGE_LIMIT + 1), "TOO_LARGE"),
        (good | {"v": 2}, "INVALID"),
        (good | {"command": "stats"}, "USAGE"),
        (good | {"args": {"colour": 1}}, "INVALID"),
        (good | {"command": "show", "args": {"id": 7}}, "INVALID"),
        (good | {"command": "run", "args": {"text": "x" * (2**20 + 1), "to": "dev", "no_repo": True}}, "INVALID"),
        (good | {"command": "run", "args": {"text": "true", "to": "dev"}}, "INVALID"),
    ]
    for message, code in cases:
        error = send(message)["error"]
        assert error["code"] == code, error
        assert error["message"]
        assert error["hint"]
    assert send(good)["result"]["counts"]["open_tasks"] == 0


def test_a_request_sent_twice_acts_once_even_across_a_crash(viva, send):
    request = {"v": 1, "id": "once", "command": "run", "args": {"text": "true", "to": "dev", "no_repo": True}}
    first = send(request)
    assert first["result"]["execution_id"]
    assert send(request) == first
    viva.restart()
    assert send(request) == first
    assert len(viva.call("task.list")) == len(viva.call("executions")) == 1
    assert send(request | {"args": request["args"] | {"text": "false"}})["error"]["code"] == "CONFLICT"


def test_wait_outlasts_a_restart(viva):
    started = viva.run("until [ -e go ]; do sleep 0.02; done; exit 7")
    command = [BIN / "vivactl", "wait", started["task_id"], "--json"]
    with subprocess.Popen(command, env=viva.env, stdout=subprocess.PIPE) as waiter:
        sockets = psutil.Process(viva.process.pid).net_connections
        before = len(sockets("unix"))
        until(lambda: len(sockets("unix")) > before)
        viva.call("status")
        viva.restart()
        (viva.home / "scratch" / started["task_id"] / "go").touch()
        assert json.loads(waiter.stdout.read())["exit_code"] == 7
    assert waiter.returncode == 1


def test_the_database_itself_keeps_history_and_attribution(viva):
    viva.finish("true", allow=["dispatch"])
    with closing(sqlite3.connect(viva.home / "vivad.db")) as db:
        for statement in (
            "DELETE FROM events",
            "UPDATE events SET type = 'x'",
            "REPLACE INTO events SELECT * FROM events",
            "UPDATE executions SET member_id = member_id",
            "UPDATE executions SET status = 'running'",
            "UPDATE grants SET max_runs = 1000",
            "DELETE FROM grants",
        ):
            with pytest.raises(sqlite3.IntegrityError):
                db.execute(statement)


@pytest.mark.parametrize(
    "change",
    [
        "PRAGMA user_version = 9999",
        "INSERT INTO _sqlite_migrations (migration_set, name, applied_at) VALUES ('vivad', '999_later', '')",
    ],
)
def test_a_newer_database_is_refused_untouched(viva, change):
    viva.kill()
    with closing(sqlite3.connect(viva.home / "vivad.db")) as db, db:
        db.execute(change)
    before = (viva.home / "vivad.db").read_bytes()
    assert "newer Viva" in viva.ctl("daemon", "start", code=1).stderr
    assert (viva.home / "vivad.db").read_bytes() == before


FLOOD = """
import os, socket
held = []
for _ in range(600):
    held.append(connection := socket.socket(socket.AF_UNIX))
    connection.connect(os.environ["VIVA_SOCKET"])
print(sum(bool(connection.recv(1)) for connection in held))
"""


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs prlimit")
def test_a_run_that_leaks_connections_cannot_exhaust_the_daemon(tmp_path_factory):
    viva = Viva(tmp_path_factory.mktemp("v"))  # short, so that the socket's path needs no link
    try:
        viva.start().member("dev")
        script = f"ulimit -Sn 1000; {sys.executable} -c '{FLOOD}' && vivactl show $VIVA_EXECUTION >/dev/null"
        assert viva.finish(script)["summary"] == str(CONNECTIONS)
        resource.prlimit(viva.process.pid, resource.RLIMIT_NOFILE, (150, 1000))
        scarce = viva.finish(script)
        assert scarce["success"] and 0 < int(scarce["summary"]) < CONNECTIONS
        assert viva.process.poll() is None and not viva.errors()
    finally:
        viva.close()


def test_a_start_outwaits_the_last_child_of_a_killed_daemon(stopped):
    stopped.home.mkdir()
    lock = stopped.home / "vivad.lock"
    with lock.open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        stopped.process = subprocess.Popen(stopped.daemon, env=stopped.env)
        until(lambda: str(lock.resolve()) in [each.path for each in psutil.Process(stopped.process.pid).open_files()])
    assert until(lambda: stopped.answers() or stopped.process.poll())["pid"] == stopped.process.pid
