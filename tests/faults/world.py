"""A daemon that may die at any moment, a client that carries on, and what that client was promised."""

import json
import mmap
import os
import select
import signal
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from faults import nursery
from support.harness import Viva, git, make_repository, until


@dataclass
class Promise:
    """A run that the daemon accepted. The script writes what it really did into the ledger."""

    token: str
    code: int = 0
    check: bool | None = None
    commits: bool = False
    stopped: bool = False


class World:
    def __init__(self, root, home):
        self.viva = Viva(root, home)
        self.ledger = root / "ledger"
        self.ledger.mkdir()
        self.repo = make_repository(root / "仓库 repo")
        self.main = git(self.repo, "rev-parse", "main")
        self.promises = {}  # by task
        self.lessons = []
        self.killed = set()  # executions that lost their launcher
        self.starved = set()  # tasks that were under way while the disk was full
        self.delivered = set()  # tasks whose worktrees may be gone
        self.cut_off = {}  # how those of both kinds ended that did not succeed
        self.tally = Counter()
        self.boot = 0
        self.before_start = None
        self.pid = None
        (root / "dials").write_bytes(nursery.DIALS.pack(0, 0))
        with open(root / "dials", "r+b") as file:
            self._dials = mmap.mmap(file.fileno(), 0)
        self._nursery = subprocess.Popen(
            [sys.executable, "-P", nursery.__file__, root / "dials"],
            env=self.viva.env,
            cwd=root,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

    def dial(self, fuse=None, clock=None):
        """Returns the steps that were left until the daemon would kill itself."""
        left, offset = nursery.DIALS.unpack(self._dials)
        self._dials[:] = nursery.DIALS.pack(left if fuse is None else fuse, offset if clock is None else clock)
        return left

    def is_up(self, within=0):
        if self.pid and select.select([self._nursery.stdout], [], [], within)[0]:
            status = int(self._nursery.stdout.readline()) & ~0x80  # whether it dumped core is of no interest
            self.tally["kill -9" if status == signal.SIGKILL else f"daemon ended with status {status}"] += 1
            self.pid = None
            self.viva.client.close()
        return self.pid is not None

    def revive(self):
        while not self.is_up():
            if self.before_start:
                self.before_start()
            self._nursery.stdin.write(f"boot-{self.boot}\n".encode())
            self.pid = int(self._nursery.stdout.readline())
            until(lambda: self.viva.answers() or not self.is_up())

    def kill(self):
        if self.is_up():
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)
            assert not self.is_up(30)

    def ask(self, command, /, **args):
        """The whole reply. Like `vivactl`, it sends the same request again if the daemon dies."""
        id = os.urandom(8).hex()
        request = json.dumps({"v": 1, "id": id, "command": command, "args": args}).encode()
        while True:
            self.revive()
            if reply := self.viva.client._exchange(request, id):
                return reply
            self.viva.client.close()
            self.is_up(1)

    def call(self, command, /, **args):
        reply = self.ask(command, **args)
        assert "result" in reply, (command, reply)
        return reply["result"]

    def script(self, promise, work=":"):
        note = f">>{self.ledger}/$VIVA_TASK"
        commit = "git commit -q --allow-empty -m work || exit 99;" if promise.commits else ""
        return (
            f"echo began $VIVA_EXECUTION {note}; {work}; {commit} echo {promise.token}; "
            f"echo ended $VIVA_EXECUTION {note}; exit {promise.code}"
        )

    def submit(self, work=":", commits=False, code=0, check=None, **options):
        """The task, or None if the request was refused."""
        promise = Promise(f"job-{os.urandom(5).hex()}", code, check, commits)
        if "repo" not in options:
            options |= {"repo": [str(self.repo)]} if commits else {"no_repo": True}
        options |= {} if check is None else {"check": "true" if check else "false"}
        reply = self.ask("run", text=self.script(promise, work), to="dev", allow_write=[str(self.ledger)], **options)
        if "error" in reply:
            assert reply["error"]["code"] == "UNAVAILABLE", reply
            self.tally["refused"] += 1
            # A refusal may say that the task was kept.
            for task in self.rows("SELECT id FROM tasks WHERE instr(intent, ?)", promise.token):
                assert task["id"] in reply["error"]["message"], f"refused, yet accepted: {reply}"
                self.promises[task["id"]] = promise
            return None
        self.promises[reply["result"]["task_id"]] = promise
        return reply["result"]["task_id"]

    def learn(self):
        title = f"lesson-{os.urandom(5).hex()}"
        self.call("knowledge.add", kind="personal_memory", member="dev", title=title, body="Text.", provenance=title)
        self.lessons.append(title)

    def stop(self, task):
        self.promises[task].stopped = True
        self.call("stop", id=task)

    def drain(self):
        until(lambda: self.call("wait", all=True, seconds=5)["done"], 90)

    def connect(self):
        connection = sqlite3.connect(f"{(self.viva.home / 'vivad.db').as_uri()}?mode=ro", uri=True)
        connection.row_factory = sqlite3.Row
        return connection

    def rows(self, sql, *parameters):
        with closing(self.connect()) as connection:
            return connection.execute(sql, parameters).fetchall()

    def launchers(self):
        """By execution."""
        found = []
        for process in psutil.process_iter(["cmdline"]):
            line = process.info["cmdline"] or []
            if line[3:4] == ["viva-run"] and line[4].startswith(f"{self.viva.home}/runs/"):
                found.append((Path(line[4]).relative_to(self.viva.home).parts[1], process))
        return found

    def close(self):
        self.kill()
        self._nursery.communicate()
        self.viva.close()
