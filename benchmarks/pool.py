"""What the pool adds to a run, and how much sooner four machines finish a backlog. All are on loopback."""

import sys
import time

import psutil

from measure import batch, drain, medians, report
from support.harness import make_repository
from support.pools import TEMPORAL, Pool

SLOTS, RUNS, SECONDS = 2, 24, 4
COMMIT = "echo $VIVA_TASK > file && git add file && git commit -qm work"


def added(pool):
    first, repo = pool.first, make_repository(pool.root / "repository")

    def run(text, on, **options):
        def finish():
            assert first.finish(text, on=on, **options)["success"]

        return finish

    for what, text, options in (
        ("with no repository", "true", {}),
        ("with a commit and a check", COMMIT, {"repo": repo, "check": "test -e file"}),
    ):
        here, there = medians([run(text, on, **options) for on in ("here", "b")], 15)
        report(f"added by the pool to a run {what}", f"{there - here:.0f} ms, to {here:.0f} ms here", "1 s")


def backlog(pool):
    taken = {}
    for on in ("here", "any"):
        start = time.perf_counter()
        tasks = batch(pool.first, f"sleep {SECONDS}", RUNS, on=on)
        drain(pool.first)
        taken[on] = time.perf_counter() - start
        assert all(pool.first.wait(each)["success"] for each in tasks)
    figure = f"{taken['any']:.1f} s, {taken['here'] / taken['any']:.2f} times as fast as one's {taken['here']:.1f} s"
    report(f"{RUNS} runs of {SECONDS} s on 4 machines, {SLOTS} at a time on each", figure, "3.5")


def idle(pool):
    parts = {"Temporal": (pool.first, "start-dev"), "its keeper": (pool.first, "vivactl.pool.keeper")}
    parts["a worker"] = pool.machines["b"], "vivactl.pool.worker"
    processes: dict[str, psutil.Process] = {name: pool.helpers(*where)[0] for name, where in parts.items()}
    before = {name: sum(each.cpu_times()[:2]) for name, each in processes.items()}
    time.sleep(20)
    for name, each in processes.items():
        used = (sum(each.cpu_times()[:2]) - before[name]) / 20
        report(f"an idle pool: {name}", f"{used:.1%} of a core; {each.memory_info().rss >> 20} MiB")


if __name__ == "__main__":
    if not TEMPORAL.exists():
        report("the pool", "not measured: scripts/check installs Temporal")
        sys.exit()
    with Pool() as machines:
        for viva in (machines.first, *map(machines.machine, "bcd")):
            viva.start().call("config.set", key="max_running", value=SLOTS)
        machines.first.member("dev")
        machines.first.call("config.set", key="integration", value="off")
        machines.start()
        for benchmark in (added, backlog, idle):
            benchmark(machines)
