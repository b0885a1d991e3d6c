"""`--machine`, through a real sshd whose login shell prints a banner."""

import fcntl
import json
import os
import re
import shutil
import sqlite3
import subprocess
import time
import urllib.request
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest

from manual import transcript
from support.harness import BIN, git, until
from support.two_machines import add, disconnect, server_for
from vivactl import client, main, waiting
from vivactl.client import UNREACHED, Refusal
from vivactl.machines.lookout import LOOKOUT_SECONDS, silent_since
from vivactl.machines.remote import Remote
from vivactl.machines.unanswered import lasting_id
from vivactl.text import pasteable
from vivad.protocol.copies import LIST
from vivad.protocol.machine import Machine, store_machine
from vivad.protocol.run import Started
from workbench.terminal import Terminal, tmux_at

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


@pytest.fixture
def remote(tmp_path, monkeypatch):
    monkeypatch.setenv("VIVA_HOME", str(tmp_path))
    store_machine(str(tmp_path), machine := Machine("box", "box"))
    return Remote(machine)


def test_of_two_equal_requests_only_the_one_cut_off_is_repeated(remote):
    first, second = (lasting_id(remote, "run", "same") for _ in range(2))
    with first as answered, suppress(KeyboardInterrupt), second as cut:
        raise KeyboardInterrupt
    with lasting_id(remote, "run", "same") as again:
        assert again == cut != answered
    with lasting_id(remote, "run", "same") as deliberate:
        assert deliberate not in (cut, answered)


def test_a_silent_machine_is_asked_again_after_a_sleep_or_once_nobody_tries_it(remote):
    path = Path(remote.folder, "silent")
    path.write_text("then")
    with path.open() as mark:
        assert silent_since(remote) is None
        fcntl.flock(mark, fcntl.LOCK_EX)
        assert silent_since(remote) == "then"
        os.utime(path, (slept := time.time() - LOOKOUT_SECONDS, slept))
        assert silent_since(remote) is None


def test_a_daemon_of_another_version_is_sent_no_work(remote):
    remote.call = lambda command, args: {"daemon.info": {"version": "9.9.0"}}[command]
    with pytest.raises(Refusal, match=r"box has Viva 9\.9\.0"):
        remote.ask(LIST)


def test_a_daemon_that_lacks_a_command_or_a_field_is_called_another_version(viva, remote, monkeypatch):
    Path(remote.folder, "vivad.sock").symlink_to(viva.home / "vivad.sock")
    with pytest.raises(Refusal, match="box has another Viva, without `later`") as caught:
        remote.call("later", {})
    assert "--reinstall" in caught.value.hint
    older = remote.call("status", {})
    del older["integrating"]
    monkeypatch.setattr(client, "_relay", lambda *request: older)
    monkeypatch.setattr(client, "_chosen", True)
    with pytest.raises(Refusal, match="has no `integrating`"):
        main._status(as_json=False)


def test_a_cut_while_waiting_names_the_task_so_that_it_is_not_run_again(monkeypatch):
    def cut(wait):
        raise Refusal(UNREACHED, "box does not answer", "Try again.")

    monkeypatch.setattr(waiting, "wait_for", cut)
    with pytest.raises(Refusal, match="task t1 was handed over") as caught:
        waiting.started(Started(task_id="t1", execution_id="x1", waiting=None), wait=True)
    assert "`vivactl wait t1`" in caught.value.hint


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
        assert "server:~/folder" in there("export", "out", code=2).stderr

        link = json.loads(there("web", "start", "--port", "0", "--json").stdout)
        assert link["port"] != server.call("web.start")["port"]  # which is taken here, since this is one machine
        browser = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor())
        assert browser.open(link["url"], timeout=60).status == 200
        server.call("web.stop")

        # A terminal there is joined and left.
        paired = server.run("Pair", interactive=True)["execution_id"]
        with closing(Terminal(laptop)) as terminal:
            terminal.enter(f"clear; vivactl --machine server attach {paired}; echo left with $?")
            until(lambda: tmux_at(server.home / "terminals/tmux.sock", "list-clients"))
            terminal.enter("echo in $VIVA_EXECUTION")
            terminal.see(f"in {paired}")
            terminal.press("C-]")
            terminal.see(f"{paired}: running", "left with 0")
        server.call("config.set", key="stop_grace_seconds", value=0)
        server.call("stop", id=paired)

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
            assert bool(asking.wait()) == gives_up
            assert not gives_up or re.search("cut off earlier.*To have a second one", laptop.ctl(*run).stderr)
            assert len(server.call("task.list")) == count
        assert not list(laptop.home.glob("machines/*/unanswered/*"))

        # After a sleep the old connection is dead, though nothing has said so.
        sessions = server.sshd.processes()[2:]
        for each in sessions:
            each.suspend()
        assert sessions and json.loads(there("status", "--json").stdout)["daemon"]["pid"] == pid

        # Or ssh itself does not wake.
        check = ["ssh", "-F", "/dev/null", "-S", "control", "-O", "check", "server"]
        said = subprocess.run(check, cwd=forward.parent, capture_output=True, text=True).stderr
        (master := psutil.Process(int(re.findall(r"pid=(\d+)", said)[0]))).suspend()
        try:
            assert json.loads(there("status", "--json").stdout)["daemon"]["pid"] == pid
        finally:
            master.kill()

        # A silent machine is named at once, and is back without a step.
        assert until(lambda: laptop.json("status")["machines"][0]["status"])["daemon"]["pid"] == pid
        server.sshd.freeze()
        began = time.monotonic()
        assert "server does not answer" in laptop.ctl("status").stdout
        assert time.monotonic() - began < 5  # less than any time limit of SSH's or of the socket's
        for command in ("status", "report"):  # Now it is known, so it is not even asked.
            assert "server does not answer: nothing has come since" in laptop.ctl(command).stdout
        server.sshd.thaw()
        assert until(lambda: laptop.json("report")["machines"][0]["report"])["runs"]
        server.sshd.stop()
        assert "refused" in there("status", code=3).stderr
        laptop.ctl("report", "--html", page := laptop.root / "night.html")
        assert "server does not answer" in page.read_text()
        server.sshd.start()

        # A link that takes longer to connect than `status` waits at first is given its time. One page has all.
        laptop.program("ssh", f'case " $* " in *" -N "*) sleep 1.2;; esac; exec {shutil.which("ssh")} "$@"')
        assert until(lambda: laptop.json("machine", "list")[0]["problem"] is None)
        disconnect(laptop)
        assert laptop.json("status")["machines"][0]["status"]
        laptop.ctl("report", "--html", page)
        assert page.read_text().count("<html") == 1 and not list(laptop.root.glob("night.*.html"))
        here, _, elsewhere = page.read_text().partition('id="server-top"')
        assert inside["task_id"] in here and task in elsewhere
        assert 'class="next">vivactl ' in here and 'class="next">vivactl --machine' not in here

        laptop.ctl("machine", "remove", "server")
        assert "machines" not in laptop.json("status") and not server.errors()
