"""The seeded fault run: `cd tests && python -m faults.storm --kills 1000`.

The seed fixes the work and the faults, though not the machine's timing. On Linux it runs in a pid namespace of its
own, with Viva's home on a small file system that it can really fill.
"""

import argparse
import json
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import psutil
import zmq

from faults.deliveries import WAYS, Deliveries
from faults.invariants import Auditor
from faults.world import Promise, World
from support.harness import until

LINUX = sys.platform == "linux"
HANG = 100  # seconds for one fault and its checks
MOST_STEPS = 400  # of one job


class Storm:
    def __init__(self, world, seed):
        self.world, self.random, self.auditor = world, random.Random(seed), Auditor(world)
        world.call("member.add", name="dev", role="developer", engine="shell")
        world.call("config.set", key="max_running", value=6)
        world.call("config.set", key="min_free_mb", value=0)  # so that launches meet the full disk
        world.call("config.set", key="stop_grace_seconds", value=0.3)

    def load(self):
        """A few requests of mixed kinds."""
        world, chance = self.world, self.random.random
        until(lambda: world.call("status")["counts"]["queued"] <= 12, 60)
        for _ in range(self.random.randint(1, 4)):
            task = world.submit(
                work=self.random.choice([":", ":", "sleep 0.05", "sleep 0.3", "seq 20000", "(sleep 60 &)"]),
                commits=chance() < 0.15,
                code=self.random.choice([0, 0, 0, 3]),
                check=self.random.choice([None, None, None, True, False]),
                no_sandbox=chance() < 0.15,
            )
            if task and chance() < 0.1:
                world.stop(task)
        if chance() < 0.05:
            self.delegate()
        if chance() < 0.1:
            world.learn()

    def delegate(self):
        """A run that asks for more runs than its grant has."""
        ask = "vivactl run 'echo child' --to dev --no-repo --allow dispatch >/dev/null 2>&1"
        self.world.submit(f"{ask}; {ask}", allow=["dispatch", "create_task", "delegate"], max_runs=1)

    def kill_at_every_step(self, stop=False, **job):
        """Before and after each commit, spawn and signal, from the request to the outcome."""
        world = self.world
        world.drain()
        for step in count(1):
            assert step < MOST_STEPS, "each job takes more steps than the one before: a cost grows with history"
            signal.alarm(HANG)
            world.dial(fuse=step)
            task = world.submit(**job)
            if stop:
                world.stop(task)
            world.drain()
            survived = world.dial(fuse=0)
            self.auditor.check()
            if survived:
                return
            world.tally["kills at a chosen step"] += 1

    def kill_in_deliveries(self, times):
        """At so many steps of each way of delivering, from the later half, in which it acts."""
        world, deliveries = self.world, Deliveries(self.world)
        world.drain()
        for way in WAYS:
            steps = deliveries.count_steps(way)
            later = range(steps // 2, steps)
            for step in self.random.sample(later, min(times, len(later))):
                signal.alarm(HANG)
                world.tally["kills in a delivery"] += not deliveries.deliver(way, step)
                self.auditor.check()

    def kill_at_any_moment(self):
        time.sleep(self.random.random() * 0.05)
        self.world.kill()
        time.sleep(self.random.choice([0, 0, 0, 0.2]))

    def kill_mid_request(self):
        self.world.dial(fuse=self.random.randint(1, 30))
        while self.world.dial():
            self.load()

    def kill_in_recovery(self):
        self.world.kill()
        self.world.dial(fuse=self.random.randint(1, 10))
        while self.world.dial():
            self.load()

    def restart_only_reads(self):
        """I8: with the queue paused, a new daemon starts no run."""
        world = self.world
        world.call("queue.pause")
        until(lambda: all(each["waiting"] != "starting" for each in world.call("queue.list")))
        world.kill()
        before = set(os.listdir(world.viva.home / "runs"))
        world.call("status")
        assert set(os.listdir(world.viva.home / "runs")) <= before, "I8: recovery started a run"
        world.call("queue.resume")

    def clean_restart(self):
        os.kill(self.world.pid, signal.SIGTERM)
        assert not self.world.is_up(20), "the daemon did not stop"

    def killed_launcher(self):
        self.world.submit("sleep 0.5")
        self._kill_launchers(self.random.sample(found := self.world.launchers(), min(len(found), 1)))

    def reboot(self):
        self.world.submit("sleep 0.5")
        self.world.kill()
        self._lose_power()

    def reboot_at_every_step(self):
        self.world.before_start = self._lose_power
        self.kill_at_every_step()
        self.world.before_start = None
        assert self.world.rows("SELECT 1 FROM executions WHERE status = 'unknown'"), "no launch was cut in two"

    def _lose_power(self):
        world = self.world
        while launchers := world.launchers():
            self._kill_launchers(launchers, with_descendants=True)
        for (launching,) in world.rows("SELECT launching FROM queue WHERE launching IS NOT NULL"):
            world.killed.add(id := json.loads(launching)["id"])
            (world.viva.home / "runs" / id / "claim").unlink(missing_ok=True)  # it never reached the disk
        world.boot += 1

    def _kill_launchers(self, launchers, with_descendants=False):
        for execution, launcher in launchers:
            self.world.killed.add(execution)
            with suppress(psutil.NoSuchProcess):
                for process in [launcher, *(launcher.children(recursive=True) if with_descendants else [])]:
                    with suppress(psutil.NoSuchProcess):
                        process.kill()

    def clock_jump(self):
        self.world.dial(clock=self.random.choice([-30 * 3600, -600, 0, 3 * 3600, 30 * 3600]))
        os.kill(self.world.pid, signal.SIGUSR1)

    @contextmanager
    def _starving(self, may_suffer):
        """Work is queued beforehand, so that some of it comes to start during the shortage."""
        world = self.world
        for number in range(9):
            world.submit("sleep 0.1", commits=number % 3 == 2)
        unsettled = "SELECT id FROM tasks EXCEPT SELECT task_id FROM executions WHERE settled"
        earlier = {row[0] for row in world.rows("SELECT id FROM tasks")} - {row[0] for row in world.rows(unsettled)}
        yield
        world.drain()
        world.starved |= set(filter(may_suffer, {row[0] for row in world.rows("SELECT id FROM tasks")} - earlier))

    def full_disk(self):
        world = self.world
        ballast = world.viva.home / "ballast"
        with self._starving(may_suffer=lambda task: True), open(ballast, "wb", buffering=0) as file:
            room = os.statvfs(ballast)
            with suppress(OSError):
                os.posix_fallocate(file.fileno(), 0, max(room.f_bavail - 256, 1) * room.f_frsize)
            file.seek(0, os.SEEK_END)
            for _ in range(10):
                with suppress(OSError):
                    while True:
                        file.write(bytes(4096))
                time.sleep(0.03)
            world.call("status")
            ballast.unlink()
            file.close()

    def no_descriptors(self):
        pid, tally, aborted = self.world.pid, self.world.tally, f"daemon ended with status {signal.SIGABRT:d}"
        assert aborted not in tally
        with self._starving(may_suffer=lambda task: False):
            limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
            resource.prlimit(pid, resource.RLIMIT_NOFILE, (self.random.choice([3, 30, 45]), limits[1]))
            time.sleep(0.4)
            with suppress(ProcessLookupError):
                resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)
        # The limit may fall in the midst of one launch. That run cannot be watched, and must say that it has no result.
        without_result = self.world.rows("SELECT id, task_id FROM executions WHERE status = 'exited'")
        exited = {id for id, task in without_result if task not in self.world.starved}  # by an earlier full disk
        assert len(exited - self.world.killed) <= 1
        self.world.killed |= exited
        if tally.pop(aborted, 0):  # ZeroMQ's answer to a connection that it has no descriptor for
            tally["aborted for want of descriptors"] += 1

    def rude_clients(self):
        """One never reads, and others vanish while they are being answered."""
        with zmq.Context() as context:
            for command, args, times in [("executions", {}, 60), *[("wait", {"all": True, "seconds": 1}, 1)] * 5]:
                with context.socket(zmq.DEALER) as socket:
                    socket.setsockopt(zmq.RCVHWM, 1)
                    socket.connect(f"ipc://{self.world.viva.home}/vivad.sock")
                    for _ in range(times):
                        socket.send_json({"v": 1, "id": "rude", "command": command, "args": args})
                    self.world.call("status")
                    socket.setsockopt(zmq.LINGER, 100)

    def run(self, kills, sweep):
        world = self.world
        if sweep:
            self.kill_at_every_step(check=True)
            self.kill_at_every_step(work="sleep 60", stop=True)
            self.reboot_at_every_step()
        self.kill_in_deliveries(max(1, kills // 10))
        if sweep > 1:
            self.kill_at_every_step(commits=True, check=False)
            self.kill_at_every_step(work="(sleep 60 &)", no_sandbox=True, code=3)
        tick = {"text": world.script(Promise("tick")), "allow_write": [str(world.ledger)], "no_repo": True}
        world.call("schedule.add", name="tick", to="dev", every="1s", **tick)
        self.delegate()
        world.learn()
        killing = [self.kill_at_any_moment, self.kill_mid_request, self.kill_in_recovery]
        others = [self.killed_launcher, self.reboot, self.clock_jump, self.rude_clients]
        others += [self.restart_only_reads, self.clean_restart, *([self.full_disk, self.no_descriptors] * LINUX)]
        faults, goal = self.random.sample(others, len(others)), world.tally["kill -9"] + kills
        while faults or world.tally["kill -9"] < goal:
            fault = faults.pop() if faults else self.random.choice(others if self.random.random() < 0.15 else killing)
            signal.alarm(HANG)
            self.load()
            fault()
            world.tally[fault.__name__.replace("_", " ")] += 1
            self.auditor.check()
            world.revive()
            self.auditor.check()
            if self.random.random() < 5 / kills:
                self.auditor.member_can_leave()
        world.call("schedule.pause", id="tick")
        world.drain()
        self.auditor.check(thorough=True)
        self.auditor.member_can_leave()
        self.nothing_is_left()

    def nothing_is_left(self):
        world = self.world
        recorded = {row[0] for row in world.rows("SELECT id FROM executions")}
        until(lambda: set(os.listdir(world.viva.home / "runs")) <= recorded, 20)  # an abandoned launch's goes late
        assert not (left := [*world.launchers(), *world.viva.home.glob("runs/**/tmp")]), left
        assert not [p for p in psutil.process_iter(["cwd"]) if (p.info["cwd"] or "").startswith(str(world.viva.home))]
        assert not [what for what in world.tally if what.startswith("daemon ended") and not what.endswith(" 0")]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--kills", type=int, default=20, help="random kills, beside those at chosen steps")
    parser.add_argument("--sweep", type=int, default=2, help="0: no kills at chosen steps; 1: some; 2: all")
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.inside:
        return weather(options.inside, options)
    with tempfile.TemporaryDirectory(prefix="viva-storm-", dir="/tmp") as root:
        if not LINUX:
            return weather(Path(root).resolve(), options)
        disk = ["--size", str((64 + options.kills) << 20), "--tmpfs", f"{root}/disk"]
        apart = ["bwrap", "--dev-bind", "/", "/", "--unshare-pid", "--proc", "/proc", "--die-with-parent", *disk]
        return subprocess.call([*apart, sys.executable, "-m", "faults.storm", *sys.argv[1:], "--inside", root])


def weather(root, options):
    world = World(root, root / "disk" / "viva")
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        Storm(world, options.seed).run(options.kills, options.sweep)
    except BaseException:
        print(shutil.disk_usage(world.viva.home), file=sys.stderr)
        if world.is_up():
            os.kill(world.pid, signal.SIGUSR2)
            world.is_up(1)
        print(*map(tuple, world.rows("SELECT * FROM events ORDER BY seq DESC LIMIT 5")), sep="\n", file=sys.stderr)
        print(*(line[-1500:] for line in world.viva.errors()[-5:]), sep="\n", file=sys.stderr)
        raise
    finally:
        runs = dict(world.rows("SELECT status, count(*) FROM executions GROUP BY 1"))
        cut_off = Counter(world.cut_off.values())
        print(json.dumps({"seed": options.seed, "faults": world.tally, "runs": runs, "cut off": cut_off}, indent=2))
        world.close()
    return 0


if __name__ == "__main__":
    sys.exit(main())
