"""The workbench with 200 worktrees and 50 running agents, on a real pty: from a key to the bytes that answer it."""

import itertools
import os
import pty
import select
import signal
import statistics
import sys
import termios
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from measure import batch, daemon, drain, report
from support.harness import BIN, make_repository, until
from vivactl.client import Client
from vivad.protocol.tmux import target, terminals_server

WORKTREES, AGENTS, ROUNDS = 200, 50, 7
TALK = r"""while sleep 1; do n=$((n + 1)); printf '{"type": "assistant", "message": {"id": "%s", "content":
[{"type": "text", "text": "Working"}], "usage": {"input_tokens": 4000, "output_tokens": 100}}}\n' $n; done"""
PEER = """
from textual.app import App
from textual.widgets import Static
class Peer(App):
    def compose(self): yield Static("Worktrees")
Peer().run()
"""


class Screen:
    def __init__(self, argv, env):
        self.group = set()  # the processes whose CPU time counts
        self.pid, self.fd = pty.fork()
        if not self.pid:
            termios.tcsetwinsize(0, (40, 140))
            signal.signal(signal.SIGHUP, signal.SIG_DFL)  # Under nohup, nothing would end the peer.
            os.execve(argv[0], argv, env | {"TERM": "xterm-256color"})

    def wait(self, text):
        seen, end = b"", time.monotonic() + 30
        while text.encode() not in seen:
            left = end - time.monotonic()
            assert left > 0 and select.select([self.fd], [], [], left)[0], f"{text!r} never came"
            seen += os.read(self.fd, 1 << 16)

    def settle(self, seconds=0.35):
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0 and select.select([self.fd], [], [], left)[0]:
            os.read(self.fd, 1 << 16)

    def answer(self, key, text):
        """Milliseconds on the clock, and of CPU."""
        self.settle()
        used, start = on_cpu_ms(self.group), time.perf_counter()
        os.write(self.fd, key.encode())
        self.wait(text)
        return (time.perf_counter() - start) * 1000, on_cpu_ms(self.group) - used


@contextmanager
def opened(argv, env, text):
    start = time.perf_counter()
    screen = Screen(argv, env)
    try:
        screen.wait(text)
        yield screen, time.perf_counter() - start
    finally:
        os.close(screen.fd)
        os.kill(screen.pid, signal.SIGHUP)
        os.waitpid(screen.pid, 0)


def processes(viva, screen):
    """`vivactl ui`, its frame and what runs in that."""
    found = {psutil.Process(screen.pid)}
    for each in psutil.process_iter(["cmdline"]):
        line = " ".join(each.info["cmdline"] or [])
        if f"frame-{screen.pid}" in line and str(viva.home) in line:
            with suppress(psutil.NoSuchProcess):
                found |= {each, *each.children(recursive=True)}
    return found


def cpu_ms(group):
    total = 0
    for each in group:
        with suppress(psutil.NoSuchProcess):
            total += sum(each.cpu_times()[:4]) * 1000
    return total


def on_cpu_ms(group):
    """Finer than `cpu_ms`, which counts in ticks of 10 ms, but without the children that have ended. Linux only."""
    files = (path for each in group for path in Path(f"/proc/{each.pid}/task").glob("*/schedstat"))
    return sum(int(path.read_text().split()[0]) for path in files) / 1e6


def opening(viva):
    ours, cpus, peers = [], [], []
    for _ in range(ROUNDS):
        with opened([BIN / "vivactl", "ui"], viva.env, "viva/t") as (screen, seconds):
            ours.append(seconds)
            cpus.append(cpu_ms(processes(viva, screen)))
        with opened([sys.executable, "-c", PEER], viva.env, "Worktrees") as (_, seconds):
            peers.append(seconds)
    wall, cpu, peer = map(statistics.median, (ours, cpus, peers))
    figure = f"{wall:.2f} s, {cpu / 1000:.2f} s of CPU; {wall / peer:.1f}x an empty Textual app"
    report(f"workbench opens, {WORKTREES} worktrees and {AGENTS} agents", figure, "1 s")


def keys(viva, screen, state):
    def measure(work, *presses):
        """The presses take turns, and each has a name in `work`."""
        times = {name: [] for name in work}
        for name, press in zip(itertools.cycle(work), presses, strict=False):
            times[name].append(screen.answer(*press))
        for name, taken in times.items():
            walls, cpus = zip(*taken, strict=True)
            figure = f"{statistics.median(walls):.0f} ms, slowest {max(walls):.0f} ms"
            report(f"workbench, {state}: {name}", f"{figure}; {statistics.median(cpus):.0f} ms of CPU", "50 ms")

    screen.group = processes(viva, screen)
    places = viva.call("workbench.board")["places"]
    measure(["move the cursor"], *(("j", place["branch"]) for place in places[1:41]))
    measure(["open the palette", "close it"], *[(":", "Dismiss the notice"), ("\x1b", "Worktrees")] * 15)
    measure(["open a form", "type in it", "close it"], *[("n", "new line"), ("λ", "λ"), ("\x1b", "Worktrees")] * 15)
    screen.answer("\r", "here$")
    measure(["type in a terminal"], *((letter, letter) for letter in "αβγδεζηθικλμνξοπρστυ"))
    screen.answer("\x1dk\r", "here$")
    screen.answer("ω", "ω")
    measure(["switch worktree"], *[("\x1dj\r", "αβγ"), ("\x1dk\r", "ω")] * 10)
    # The workbench's own note of the last switch must not land on top of the one below.
    until(lambda: viva.call("workbench.board")["choices"]["path"] == places[39]["path"])
    for place in places[39:41]:
        terminals_server(viva.home, viva.env).run(["respawn-pane", "-k", "-t", target(place["path"])])
    viva.call("workbench.remember", choices={"path": places[0]["path"]})


@contextmanager
def busy(viva):
    """Every agent prints a priced message each second, and two more runs start and end each second."""
    viva.catalog(
        workers=[{"name": "talker", "command": "/bin/sh", "args": ["-c", TALK.replace("\n", "")], "reader": "claude"}],
        engines=[{"id": "talker", "tool": "talker", "model": "m", "prices": {"input": 3, "output": 15}}],
    )
    viva.member("talker", engine="talker")
    viva.call("config.set", key="max_running", value=AGENTS + 5)
    tasks = [each["task_id"] for each in viva.call("executions", status="running", limit=AGENTS)]
    viva.call("stop", all=True)
    for task in tasks:
        viva.call("dispatch", task=task, to="talker")
    until(lambda: sum(bool(each.get("cost_usd")) for each in viva.call("workbench.board")["agents"]) == AGENTS, 120)
    over = threading.Event()

    def come_and_go():
        with Client(viva.client.path) as client:
            while not over.wait(0.5):
                client.call("run", text="sleep 0.3", to="dev", no_repo=True)

    with ThreadPoolExecutor() as pool:
        runs = pool.submit(come_and_go)
        try:
            yield
        finally:
            over.set()
        runs.result()


def load(viva, screen, state):
    screen.settle(3)
    groups = processes(viva, screen), {psutil.Process(viva.process.pid)}
    before = [cpu_ms(group) for group in groups]
    screen.settle(10)
    ours, daemons = (cpu_ms(group) - used for group, used in zip(groups, before, strict=True))
    report(f"workbench, {state}: no key", f"{ours:.0f} ms of CPU in 10 s, and the daemon {daemons:.0f} ms")


def session(viva, state):
    with opened([BIN / "vivactl", "ui"], viva.env, "viva/t") as (screen, _):
        load(viva, screen, state)
        keys(viva, screen, state)


with daemon(AGENTS) as viva:
    (viva.owner_home / ".profile").write_text("PS1='here$ '\n")
    repo = [str(make_repository(viva.root / "repo"))]
    batch(viva, "echo work > file", WORKTREES - AGENTS, repo=repo)
    drain(viva)
    batch(viva, "exec sleep 3000", AGENTS, repo=repo)
    until(lambda: viva.call("status")["counts"]["running"] == AGENTS, 120)
    start = time.perf_counter()
    for _ in range(20):
        viva.call("workbench.board")
    report("workbench: one board from the daemon", f"{(time.perf_counter() - start) * 50:.1f} ms")
    opening(viva)
    session(viva, "quiet")
    with busy(viva):
        session(viva, "busy")
