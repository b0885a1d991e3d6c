"""A real daemon in a scratch home, and real repositories."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from support import preloaded
from vivactl.client import Client, Refusal

BIN = Path(sys.executable).parent
# The same to a forked daemon as to a started one. No secret belongs here: a fork's /proc/PID/environ would lack it.
READ_LATER = dict.fromkeys(("PATH", "HTTPS_PROXY", "NO_PROXY", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"))


def until(condition, seconds=90):
    """Wait for a condition, and return its value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return value


def git(repository, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull}
    done = subprocess.run(["git", *identity, "-C", repository, *arguments], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def make_repository(path):
    path.mkdir(parents=True)
    git(path, "init", "-q", "-b", "main")
    (path / "README.md").write_text("hello\n")
    git(path, "add", ".")
    git(path, "commit", "-qm", "Start")
    return path


class Viva:
    """`env` is the environment of the daemon and of `ctl`; change it before `start`."""

    may_fork = False  # pytest turns it on; a benchmark must time the whole start

    def __init__(self, root, home=None):
        self.root = root
        self.home = home or root / "viva"
        self.owner_home = root / "owner"
        self.bin = root / "bin"  # first on PATH
        self.owner_home.mkdir(parents=True)
        (self.owner_home / ".gitconfig").write_text("[user]\nname = Owner\nemail = owner@example.com\n")
        self.bin.mkdir()
        for name in ("systemd-inhibit", "caffeinate"):  # so that no test reaches the machine's own
            self.program(name, "exec cat")
        self.env = {
            "HOME": str(self.owner_home),
            "VIVA_HOME": str(self.home),
            "PATH": f"{self.bin}:/usr/bin:/bin",
            "LANG": "C.UTF-8",
        }
        self.daemon = [BIN / "vivad"]
        self._usual = list(self.daemon), self.env | READ_LATER
        self.process = None
        self.client = Client(str(self.home / "vivad.sock"), patience=0)

    def program(self, name, script):
        (self.bin / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.bin / name).chmod(0o755)
        return self.bin / name

    def catalog(self, **entries):
        (self.home / "config").mkdir(parents=True, exist_ok=True)
        for kind, listed in entries.items():
            (self.home / "config" / f"{kind}.json").write_text(json.dumps({kind: listed}))

    def start(self):
        """With another program or environment the start itself may matter, so it is not cut short."""
        if self.may_fork and (self.daemon, self.env | READ_LATER) == self._usual:
            self.process = preloaded.Daemon(self.env, self.root)
        else:
            self.process = subprocess.Popen(self.daemon, env=self.env, cwd=self.root, stdin=subprocess.DEVNULL)
        until(lambda: self.answers() or self.process.poll() is not None)
        assert self.process.poll() is None, "the daemon did not start"
        return self

    def answers(self):
        with suppress(Refusal):
            return self.call("daemon.info")

    def kill(self):
        """`kill -9`."""
        self.process.kill()
        self.process.wait()
        self.client.close()

    def restart(self):
        self.kill()
        return self.start()

    def call(self, command, /, **args):
        """A request on the socket, which is much quicker than `ctl`."""
        return self.client.call(command, **args)

    def refused(self, command, /, **args):
        with pytest.raises(Refusal) as caught:
            self.call(command, **args)
        return caught.value

    def ctl(self, *arguments, code=0, cwd=None, input=None, env=None):
        """Run `vivactl`, and check its exit code unless that is None."""
        done = subprocess.run(
            [BIN / "vivactl", *map(str, arguments)],
            env=self.env | (env or {}),
            cwd=cwd or self.root,
            input=input or "",
            capture_output=True,
            text=True,
        )
        assert code in (None, done.returncode), f"exit {done.returncode}\n{done.stdout}{done.stderr}"
        return done

    def json(self, *arguments, **options):
        return json.loads(self.ctl(*arguments, "--json", **options).stdout)

    def member(self, name, role="developer", engine="shell"):
        return self.call("member.add", name=name, role=role, engine=engine)

    def run(self, text, to="dev", repo=None, **options):
        place = {"repo": [str(repo)]} if repo else {"no_repo": True}
        return self.call("run", text=text, to=to, **place, **options)

    def wait(self, what):
        """The execution, once settled. `what` is an id, or the answer of `run`."""
        id = what if isinstance(what, str) else what["execution_id"] or what["task_id"]
        return until(lambda: self.call("wait", id=id, seconds=5).get("execution"), 100)

    def finish(self, text, to="dev", repo=None, **options):
        return self.wait(self.run(text, to, repo, **options))

    def output(self, execution_id):
        log = self.home / "runs" / execution_id / "output.log"
        return log.read_text() if log.exists() else ""

    def events(self, type, **filters):
        return self.call("events", type=type, limit=10_000, **filters)

    def errors(self):
        """What the daemon logged as an error."""
        log = self.home / "logs" / "vivad.log"
        lines = log.read_text().splitlines() if log.exists() else []
        return [line for line in lines if '"level": "error"' in line]

    def close(self):
        """End the daemon and every run that this home started."""
        self.client.close()  # its daemon may have given way to another
        if daemon := self.answers():  # perhaps one that `vivactl daemon start` made
            with suppress(psutil.NoSuchProcess):
                psutil.Process(daemon["pid"]).kill()
        if self.process:
            self.kill()
        self.client.close()
        for socket in self.home.glob("terminals/*.sock"):
            subprocess.run(["tmux", "-S", socket.name, "kill-server"], cwd=socket.parent, capture_output=True)
        for process in psutil.process_iter(["cmdline"]):
            line = process.info["cmdline"] or []
            with suppress(psutil.Error):  # The triggers' process outlives its daemon.
                if "vivactl.triggers" in line and process.environ().get("VIVA_SOCKET", "").startswith(f"{self.home}/"):
                    process.kill()
            if "viva-run" in line and any(word.startswith(f"{self.home}/") for word in line):
                with suppress(psutil.NoSuchProcess):
                    for each in (*process.children(recursive=True), process):
                        with suppress(psutil.NoSuchProcess):
                            each.kill()
