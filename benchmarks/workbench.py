"""The workbench with 200 worktrees and 50 running agents, on a real pty: from a key to the bytes that answer it."""

import os
import pty
import select
import statistics
import sys
import termios
import time
from contextlib import contextmanager, suppress

import psutil

from measure import batch, daemon, drain, report
from support.harness import BIN, make_repository, until

WORKTREES, AGENTS, ROUNDS = 200, 50, 7
PEER = """
from textual.app import App
from textual.widgets import Static
class Peer(App):
    def compose(self): yield Static("Worktrees")
Peer().run()
"""


class Screen:
    def __init__(self, argv, env):
        self.pid, self.fd = pty.fork()
        if not self.pid:
            termios.tcsetwinsize(0, (40, 140))
            os.execve(argv[0], argv, env | {"TERM": "xterm-256color"})

    def wait(self, text):
        seen = b""
        while text.encode() not in seen:
            assert select.select([self.fd], [], [], 30)[0], f"{text!r} never came"
            seen += os.read(self.fd, 1 << 16)

    def settle(self, seconds=0.35):
        while select.select([self.fd], [], [], seconds)[0]:
            os.read(self.fd, 1 << 16)

    def answer(self, key, text):
        """Milliseconds."""
        self.settle()
        start = time.perf_counter()
        os.write(self.fd, key.encode())
        self.wait(text)
        return (time.perf_counter() - start) * 1000


@contextmanager
def opened(argv, env, text):
    start = time.perf_counter()
    screen = Screen(argv, env)
    try:
        screen.wait(text)
        yield screen, time.perf_counter() - start
    finally:
        os.close(screen.fd)
        os.kill(screen.pid, 1)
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


def keys(viva, screen):
    def measure(work, presses, undo=None):
        group = processes(viva, screen)
        before = cpu_ms(group)
        times = []
        for press in presses:
            times.append(screen.answer(*press))
            if undo:
                screen.answer(*undo)
        times.sort()
        cpu = (cpu_ms(group) - before) / len(times) / (2 if undo else 1)
        figure = f"{statistics.median(times):.0f} ms, slowest {times[-1]:.0f} ms; {cpu:.0f} ms of CPU"
        report(f"workbench: {work}", figure, "50 ms")

    places = viva.call("workbench.board")["places"]
    measure("move the cursor", [("j", place["branch"]) for place in places[1:41]])
    measure("open the palette", [(":", "Dismiss the notice")] * 15, undo=("\x03", "Worktrees"))
    measure("open the form for a new task", [("n", "new line")] * 15, undo=("\x03", "Worktrees"))
    screen.answer("\r", "here$")
    measure("type in a terminal", [(letter, letter) for letter in "αβγδεζηθικλμνξοπρστυ"])
    screen.answer("\x1dk\r", "here$")
    screen.answer("ω", "ω")
    measure("switch to another worktree", [("\x1dj\r", "αβγ"), ("\x1dk\r", "ω")] * 10)


def idle(viva, screen):
    screen.settle(3)
    group = processes(viva, screen) | {psutil.Process(viva.process.pid)}
    before = cpu_ms(group)
    time.sleep(20)
    report("workbench and daemon, idle", f"{cpu_ms(group) - before:.0f} ms of CPU in 20 s")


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
    with opened([BIN / "vivactl", "ui"], viva.env, "viva/t") as (screen, _):
        screen.settle(1)
        keys(viva, screen)
        idle(viva, screen)
