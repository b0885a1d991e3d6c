"""A backlog on three machines, while links are cut and daemons, workers and Temporal are killed.

    python tests/pool/backlog.py [RUNS] [SEED]

Each machine has a network namespace of its own, and the others cannot see the first one's files.
"""

import os
import random
import subprocess
import sys
import time
from collections import Counter
from itertools import cycle
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.harness import git, make_repository, until
from support.pools import Pool

PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
WAVE = 3  # runs that are handed over before each fault
# What a run does last, and the verdict that it must end with.
KINDS = {
    0: ("git add . && git commit -qm work", "completed"),
    1: ("true", "completed"),  # It leaves its file uncommitted.
    2: ("git add . && git commit -qm work; exit 3", "failed (exit code 3)"),
    3: ("git add . && git commit -qm work", "completed"),
    4: ("touch broken; git add . && git commit -qm work", "completed (check_failed)"),
}


def ip(*commands, prefix=()):
    subprocess.run([*prefix, "ip", "-batch", "-"], input="\n".join(commands) + "\n", text=True, check=True)


def join_by_cable(pool, name, number):
    script = 'mount -t tmpfs none "$0" && echo && exec cat'
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    holder = subprocess.Popen(["unshare", "--net", "--mount", "sh", "-c", script, pool.first.root], **pipes)
    assert pool.enter_context(holder).stdout.readline()
    inside = ["nsenter", "--net", "--mount", f"--target={holder.pid}"]
    near = f"link add name to-{name} type veth peer name wire netns {holder.pid}"
    ip(near, f"address add 10.9.{number}.1/24 dev to-{name}", f"link set to-{name} up")
    ip("link set lo up", f"address add 10.9.{number}.2/24 dev wire", "link set wire up", prefix=inside)
    return pool.machine(name, inside, f"10.9.{number}.2")


class Faults:
    def __init__(self, pool):
        self.pool, self.first = pool, pool.first

    def cut_link(self, name):
        ip(f"link set to-{name} down")
        self.pool.await_state(name, "out_of_reach")
        until(
            lambda: all(run["silent_since"] for run in self.first.call("status")["running"] if run["machine"] == name)
        )
        ip(f"link set to-{name} up")

    def kill_its_daemon(self, name):
        self.pool.machines[name].restart()

    def kill_its_worker(self, name):
        self._kill(self.pool.machines[name], "vivactl.pool.worker")

    def kill_temporal(self, name):
        self._kill(self.first, "start-dev")

    def kill_first_daemon(self, name):
        self.first.restart()

    def _kill(self, viva, word):
        for process in until(lambda: self.pool.helpers(viva, word)):
            process.kill()


def main(size, seed):
    chance = random.Random(seed)
    with Pool() as pool:
        ip("link set lo up")
        first, starts = pool.first, pool.root / "starts"
        starts.mkdir()
        others = {name: join_by_cable(pool, name, number) for number, name in enumerate("bc")}
        repo = make_repository(first.root / "项目")
        for viva in (first, *others.values()):
            viva.start().call("config.set", key="max_running", value=1 if viva is first else 2)
        first.member("dev")
        first.call("repo.set", path=str(repo), check="test ! -e broken", on="any", allow_write=[str(starts)])
        first.call("config.set", key="integration", value="off")  # `land` proves them all at once
        pool.start()

        faults, tasks = Faults(pool), {}
        turns = cycle([name for name in vars(Faults) if not name.startswith("_")])
        while len(tasks) < size:
            fault, victim = next(turns), chance.choice("bc")
            for index in range(min(WAVE, size - len(tasks))):
                number = len(tasks)
                text = f"echo $VIVA_EXECUTION >> {starts}/{number}; echo begun; sleep {chance.random() + 0.3:.2f}; "
                text += f"echo {number} > {number}.txt; echo ended {number}; {KINDS[number % len(KINDS)][0]}"
                tasks[number] = first.run(text, repo=repo, on=None if index else victim)["task_id"]
            if fault == "cut_link" or chance.random() < 0.5:  # else it may meet an offer, a claim or a preparation
                until((starts / str(number - index)).exists)
            else:
                time.sleep(chance.random() * 0.3)
            print(f"{len(tasks)} handed over; {fault} {victim}", flush=True)
            getattr(faults, fault)(victim)

        places = Counter()
        for number, task in tasks.items():
            run = first.wait(task)
            assert [each["id"] for each in first.call("executions", task=task)] == [run["id"]]
            assert (starts / str(number)).read_text() == f"{run['id']}\n", f"run {number} did not start just once"
            assert run["verdict"] == KINDS[number % len(KINDS)][1], run
            assert first.output(run["id"]) == f"begun\nended {number}\n"
            places[run["machine"] or "here"] += 1
        first.ctl("land", cwd=repo)
        good = {f"{number}.txt" for number in tasks if KINDS[number % len(KINDS)][1] == "completed"}
        assert set(git(repo, "ls-tree", "--name-only", "main").split()) == {"README.md", *good}
        assert all((repo / name).read_text() == name.replace(".txt", "\n") for name in good)
        assert places.keys() == {"here", "b", "c"}, places
        assert first.events("execution.out_of_reach")
        until(lambda: not any(os.listdir(viva.home / "guests/runs") for viva in others.values()))
        assert not [line for viva in (first, *others.values()) for line in viva.errors()]
        print(f"{size} runs, each started once: {dict(places)}; {len(good)} landed")


if __name__ == "__main__":
    if sys.argv[1:2] != ["--inside"]:
        apart = ["unshare", "--map-root-user", "--net", "--mount"]
        os.execvpe("unshare", [*apart, sys.executable, __file__, "--inside", *sys.argv[1:]], {"PATH": PATH})
    given = [*map(int, sys.argv[2:]), None, None]
    print(f"seed {(seed := random.randrange(10**6) if given[1] is None else given[1])}", flush=True)
    main(given[0] or 15, seed)
