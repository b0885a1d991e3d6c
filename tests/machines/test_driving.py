"""`--machine`, through a real sshd whose login shell prints a banner."""

import fcntl
import json
import sqlite3
import subprocess
import time
import urllib.request
from contextlib import closing
from pathlib import Path

import pytest

from manual import transcript
from support.harness import BIN, git, until
from support.two_machines import add, server_for
from vivactl.client import Refusal
from vivactl.text import pasteable

GUIDE = Path(__file__).parents[2] / "docs/guides/server.md"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("vivactl land", "vivactl --machine box land"),
        ("    → vivactl why t1", "    → vivactl --machine box why t1"),
        (
            "See `vivactl diff t`, then `vivactl land`.",
            "See `vivactl --machine box diff t`, then `vivactl --machine box land`.",
        ),
        ("Follow it: vivactl logs x1", "Follow it: vivactl --machine box logs x1"),
        ("请运行 vivactl land", "请运行 vivactl --machine box land"),
        ("`vivactl --machine box land`", None),
        ("`vivactl machine send box`", None),
        ("t1  vivactl status is slow, so make vivactl status faster", None),
        ("  │ vivactl land", None),
    ],
)
def test_a_suggested_command_names_its_machine(text, expected):
    assert pasteable(text, "box") == (expected or text)


def test_a_request_never_acts_again_once_its_reply_is_gone(viva):
    def add_task(id):
        return viva.client.call("task.add", id, text="Once", no_repo=True)

    add_task("late")
    with closing(sqlite3.connect(viva.home / "vivad.db", timeout=30)) as db, db:
        db.execute("UPDATE replies SET at = '2020-01-01'")
    add_task("next")  # which clears the old replies away
    with pytest.raises(Refusal, match="more than a day ago"):
        add_task("late")
    assert len(viva.call("task.list")) == 2


def test_a_server_is_driven_from_a_laptop_through_cuts_and_silence(stopped, repo):
    laptop = stopped

    def there(*arguments, **options):
        return laptop.ctl("--machine", "server", *arguments, **{"cwd": repo, **options})

    with server_for(laptop) as server:
        assert "vivactl --machine server init" in add(laptop, server).stdout
        assert "--machine server daemon start" in there("status", code=3).stderr
        started = there("daemon", "start").stdout
        assert started.startswith("The daemon is running")
        server.member("dev")

        # The guide, with no daemon on the laptop at first.
        env = laptop.env | {"PATH": f"{BIN}:{laptop.env['PATH']}"}
        script = "\n".join(transcript.commands(GUIDE.read_text()))
        done = subprocess.run(["sh", "-ec", script], cwd=repo, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        assert "On server:" in done.stdout and "vivactl --machine server land" in done.stdout
        assert git(repo, "log", "-1", "--format=%an %s") == "Owner Add a date" and (repo / "date.txt").exists()

        copy = server.call("copy.list")[0]["path"]

        # A batch from a subfolder, with an attachment, a base of the laptop's and a variable.
        git(repo, "switch", "-qc", "功能")
        (repo / "sub").mkdir()
        (repo / "sub/here").write_text("on the branch\n")
        git(repo, "add", ".")
        git(repo, "commit", "-qm", "Sub")
        (repo / "README.md").write_text("not committed\n")
        (laptop.root / "it's 图.txt").write_text("attached\n")
        text = f"cat here {server.home}/attachments/*/*; echo $COLOUR"
        lines = json.dumps({"text": text, "attach": "../../it's 图.txt", "pass-env": "COLOUR"})
        options = ["--to", "dev", "--base", "HEAD", "--json"]
        done = there("run", "--batch", "-", *options, input=lines, cwd=repo / "sub", env={"COLOUR": "teal"})
        assert "uncommitted changes" in done.stderr and "go to server: COLOUR" in done.stderr
        task = json.loads(done.stdout)[0]["task_id"]
        followed = laptop.ctl("logs", task, "--follow", env={"VIVA_MACHINE": "server"}).stdout
        assert "on the branch\nattached\nteal\n" in followed

        # No run on the laptop reaches the forward, and what cannot work says so.
        laptop.member("dev")
        forward = laptop.home / "machines/server/vivad.sock"
        inside = laptop.finish(f"test -e {forward} && echo SEEN; vivactl --machine server status")
        assert forward.is_socket() and "SEEN" not in laptop.output(inside["id"]) and inside["exit_code"] == 4
        assert "--branch cannot follow" in there("run", "x", "--to", "dev", "--branch", "b", code=2).stderr
        assert "server:~/folder" in there("export", "out", code=2).stderr

        link = json.loads(there("web", "start", "--port", "0", "--json").stdout)
        assert link["port"] != server.call("web.start")["port"]  # which is taken here, since this is one machine
        browser = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor())
        assert browser.open(link["url"], timeout=60).status == 200
        server.call("web.stop")

        # The answer to a run is lost: first with the link, then with the command, which the owner types again.
        pid, gate = server.answers()["pid"], server.root / "gate"
        server.program(
            "git",
            f'[ "$1" = checkout -o "$1" = read-tree -a "$PWD" != "{copy}" ] && flock {gate} true\n'
            'exec /usr/bin/git "$@"',
        )
        run = ["--machine", "server", "run", "true", "--to", "dev", "--repo", f"server:{copy}"]
        for count, gives_up in enumerate((False, True), len(server.call("task.list")) + 1):
            with gate.open("w") as held:
                fcntl.flock(held, fcntl.LOCK_EX)
                asking = subprocess.Popen([BIN / "vivactl", *run], env=laptop.env, stdout=subprocess.DEVNULL)
                until(lambda count=count: len(server.call("task.list")) == count)
                server.sshd.stop()
                assert asking.poll() is None
                if gives_up:
                    asking.kill()
            server.sshd.start()
            assert "cut off earlier" in laptop.ctl(*run).stderr if asking.wait() and gives_up else not asking.returncode
            assert len(server.call("task.list")) == count
        assert not list(laptop.home.glob("machines/*/unanswered/*"))

        # After a sleep the old connection is dead, though nothing has said so.
        sessions = server.sshd.processes()[2:]
        for each in sessions:
            each.suspend()
        assert sessions and json.loads(there("status", "--json").stdout)["daemon"]["pid"] == pid

        # A silent machine is named at once, and is back without a step.
        assert until(lambda: laptop.json("status")["machines"][0]["status"])["daemon"]["pid"] == pid
        server.sshd.freeze()
        began = time.monotonic()
        assert "server does not answer" in laptop.ctl("status").stdout
        assert time.monotonic() - began < 5  # less than any time limit of SSH's or of the socket's
        server.sshd.stop()
        assert "refused" in there("status", code=3).stderr
        server.sshd.start()
        assert laptop.json("machine", "list")[0]["problem"] is None

        laptop.ctl("machine", "remove", "server")
        assert "machines" not in laptop.json("status") and not server.errors()
