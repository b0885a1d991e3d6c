"""The benchmarks. `benchmarks/run` installs the peers and starts this."""

import json
import os
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

import psutil

from history import add_history
from integration import integration
from measure import batch, daemon, drain, medians, process, report, scratch, vivactl
from peers import pueue, supervisorctl_status, task_spooler
from support.harness import git, make_repository


def status():
    with daemon(20, sleeping=10) as fresh, daemon(20, sleeping=10) as old, supervisorctl_status() as peer:
        add_history(old, 100_000)
        small, large, theirs = medians([vivactl(fresh, "status"), vivactl(old, "status"), peer], 60)
        report("status, 10 running", f"{small:.1f} ms, {small / theirs:.2f} of supervisorctl's {theirs:.1f} ms", "0.5")
        report("status, 100,000 finished too", f"{large:.1f} ms, {large / small:.2f} of the above", "1.1")
        _everyday(old, peer)
    with task_spooler() as tsp:
        for _ in range(10_000):
            tsp("-n", "true")
        report("task-spooler's list, 10,000 finished", f"{medians([tsp], 10)[0]:.1f} ms")


def _everyday(viva, peer):
    run = {"text": "true", "to": "dev", "no_repo": True, "not_before": "in 5h"}
    for words, command, args in [
        ("executions", "executions", {}),
        ("executions --task t050000", "executions", {"task": "t050000"}),
        ("executions --member dev --status failed", "executions", {"member": "dev", "status": "failed"}),
        ("executions --repo /", "executions", {"repo": "/"}),
        ("show x050001", "show", {"id": "x050001"}),
        ("wait x050001", "wait", {"id": "x050001"}),
        ("why x050000", "why", {"id": "x050000"}),
        ("logs x050001", "logs", {"id": "x050001"}),
        ("task list", "task.list", {}),
        ("task show t050000", "task.show", {"id": "t050000"}),
        ("events", "events", {}),
        ("events --type execution.*", "events", {"type": "execution.*"}),
        (
            "events --type execution.finished --task t000007",
            "events",
            {"type": "execution.finished", "task": "t000007"},
        ),
        ("member history dev", "member.history", {"name": "dev"}),
        ("schedule list", "schedule.list", {}),
        ("queue list", "queue.list", {}),
        ("run true --to dev --no-repo --not-before 23:59", "run", run),
    ]:
        actions = [lambda c=command, a=args: viva.call(c, **a), vivactl(viva, *words.split()), peer]
        socket, whole, theirs = medians(actions, 10)
        report(
            words, f"socket {socket:.1f} ms; process {whole:.0f} ms, {whole / theirs:.2f} of supervisorctl", "10 ms; 2"
        )


def queue():
    theirs = _pueue_rate(300)
    for count, lived_in in ((300, False), (3000, False), (300, True)):
        with daemon(8) as viva:
            if lived_in:
                _move_in(viva)
            start = time.perf_counter()
            batch(viva, "true", count)
            drain(viva)
            rate = count / (time.perf_counter() - start)
            assert viva.call("status")["counts"]["completed"] == count
        report(
            f"draining {count:,} jobs, 8 at a time{', from a home of 70 entries' * lived_in}",
            f"{rate:.0f}/s, {rate / theirs:.1f} times pueue's {theirs:.0f}/s",
            "5",
        )
    if sys.platform == "linux":
        bare = process(
            "sh", "-c", "bwrap --ro-bind / / --dev /dev --proc /proc --unshare-pid --tmpfs /tmp sh -c true; :"
        )
        start = time.perf_counter()
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda _: bare(), range(600)))
        rate = 600 / (time.perf_counter() - start)
        report("the ceiling: bare sh and bubblewrap", f"{rate:.0f}/s, {rate / theirs:.1f} times pueue's")


def _move_in(viva):
    for name in (".ssh", ".aws", *(f"folder{number}" for number in range(64))):
        (viva.owner_home / name).mkdir()
    for name in (".git-credentials", ".bash_history", ".npmrc"):
        (viva.owner_home / name).write_text("secret\n")


def _pueue_rate(count):
    """From releasing a full queue to the end of its last job, so that its `add` and `wait` cost it nothing."""
    with pueue() as call:
        call("parallel", "8")
        call("pause")
        for _ in range(count):
            call("add", "true")
        start = time.time()
        call("start")
        call("wait", "-q")
        tasks = json.loads(call("status", "--json"))["tasks"].values()
    return count / (max(datetime.fromisoformat(task["status"]["Done"]["end"]).timestamp() for task in tasks) - start)


def launch():
    def until_running(viva, **options):
        start = time.time()
        return float(viva.finish("date +%s.%N", **options)["summary"]) * 1000 - start * 1000

    with daemon() as viva, scratch() as folder:
        report(
            "request to child running", f"{statistics.median(until_running(viva) for _ in range(60)):.1f} ms", "20 ms"
        )
        with daemon() as lived_in:
            _move_in(lived_in)
            taken = statistics.median(until_running(lived_in) for _ in range(60))
            report("the same from a home of 70 entries, with credentials", f"{taken:.1f} ms", "20 ms")
        for files in (200, 5000):
            repo = make_repository(folder / str(files))
            for number in range(files):
                (repo / f"part{number % 50}").mkdir(exist_ok=True)
                (repo / f"part{number % 50}" / f"{number}.txt").write_text(f"line {number}\n" * 300)
            git(repo, "add", ".")
            git(repo, "commit", "-qm", "Fill")
            ours, bare = [], []
            for number in range(11):
                ours.append(until_running(viva, repo=repo))
                start = time.perf_counter()
                git(repo, "worktree", "add", "-q", folder / f"bare{files}-{number}")
                bare.append((time.perf_counter() - start) * 1000)
            ours, bare = statistics.median(ours), statistics.median(bare)
            figure = f"{ours:.0f} ms, {ours / bare:.2f} of a bare worktree add's {bare:.0f} ms"
            report(f"the same with a new worktree of {files:,} files", figure, "1.3")


def idle():
    with daemon(100, sleeping=100) as viva:
        time.sleep(3)
        daemon_process = psutil.Process(viva.process.pid)
        before = _cpu_ms(daemon_process)
        time.sleep(30)
        used, memory = _cpu_ms(daemon_process) - before, daemon_process.memory_info().rss / 2**20
        report("idle, 100 sleeping runs", f"{used:.1f} ms of CPU in 30 s; {memory:.1f} MiB", "5 ms; 60 MiB")


def _cpu_ms(process):
    if threads := list(Path(f"/proc/{process.pid}/task").glob("*/schedstat")):  # finer than clock ticks
        return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e6
    return sum(process.cpu_times()[:2]) * 1000


def restart():
    with daemon(501) as viva:
        add_history(viva, 100_000)
        batch(viva, "exec sleep 3000", 500)
        (taken,) = medians([viva.restart], 3)
        assert viva.call("status")["counts"]["running"] == 500
        report("restart, 500 live runs and 100,000 finished", f"{taken / 1000:.2f} s", "2 s")


def _script(name):
    return lambda: subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py")], check=True)


BENCHMARKS = {each.__name__: each for each in (queue, launch, status, idle, restart, integration)}
BENCHMARKS |= {
    name: _script(name)
    for name in (
        "schedules",
        "reading",
        "second_report",
        "recall",
        "workbench",
        "web",
        "network",
        "agents",
        "machines",
        "pool",
    )
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - BENCHMARKS.keys():
        sys.exit(f"There is no benchmark {', '.join(unknown)}. Choose from {', '.join(BENCHMARKS)}.")
    report("WORK", f"MEASURED, on {os.cpu_count()} cores", "TARGET")
    for name in sys.argv[1:] or BENCHMARKS:
        BENCHMARKS[name]()
