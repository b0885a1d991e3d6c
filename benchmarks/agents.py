"""What Viva adds to Claude Code, in time and in memory. The CLI is the tests' own, and its model is a stub."""

import subprocess
import threading

import psutil

from measure import medians, report, scratch, vivactl
from support import clis
from support.harness import Viva, until
from support.model_stub import ModelStub
from vivactl.mcp.run import IDLE_SECONDS

ROUNDS, AGENTS = 15, 5


def one_step(viva, stub):
    stub.play({"shell": "true"})
    engine = clis.engine("claude", stub.url)
    argv = [clis.BIN / "claude", "-p", "--output-format", "stream-json", "--verbose", "--model", engine["model"]]
    argv += ["--permission-mode", "bypassPermissions"]
    env = {"HOME": str(viva.root / "bare"), "PATH": clis.PATH, "IS_SANDBOX": "1", **engine["env"]}
    (viva.root / "bare").mkdir()

    def bare():
        subprocess.run(argv, input=b"Go.", env=env, cwd=env["HOME"], stdout=subprocess.DEVNULL, check=True)

    ours, theirs = medians([vivactl(viva, "run", "Go.", "--to", "dev", "--no-repo", "--wait"), bare], ROUNDS)
    figure = f"{ours:.0f} ms, {ours / theirs:.2f} of the bare CLI's {theirs:.0f} ms"
    report("a one-step run of Claude Code through run --wait", figure, "1.6")


def memory(viva, stub):
    """While the agents wait for their model: all their processes but the CLI, and the growth of the shared ones."""
    held, release = [], threading.Event()

    def hold(request):
        held.append(request)
        release.wait(120)
        return {"shell": "true"}

    def servers_at_rest():
        return sum("-ISB" in each.info["cmdline"] for each in _family(viva)) == AGENTS

    stub.play(hold)
    before = _own_memory(viva)
    runs = [viva.run("Go.") for _ in range(AGENTS)]
    until(lambda: len(held) >= AGENTS)
    until(servers_at_rest, 20 * IDLE_SECONDS)
    added = (_own_memory(viva) - before) / AGENTS / 2**20
    release.set()
    assert all(viva.wait(run)["success"] for run in runs)
    report("memory that Viva adds for each live agent", f"{added:.1f} MiB", "10 MiB")


def _family(viva):
    daemon = psutil.Process(viva.process.pid)
    for each in (daemon, *daemon.children(recursive=True)):
        try:
            each.info = each.as_dict(["exe", "cmdline"], ad_value="")
        except psutil.NoSuchProcess:
            continue
        yield each


def _own_memory(viva):
    """A page that processes share is divided among them, where the system can tell."""
    sizes = (each.memory_full_info() for each in _family(viva) if "node_modules" not in each.info["exe"])
    return sum(getattr(size, "pss", size.uss) for size in sizes)


if __name__ == "__main__":
    with scratch() as root, ModelStub() as stub:
        viva = Viva(root)
        try:
            clis.configure(viva.home, viva.owner_home, claude=stub)
            clis.start(viva).member("dev", engine="claude")
            viva.call("config.set", key="max_running", value=AGENTS)
            one_step(viva, stub)
            memory(viva, stub)
        finally:
            viva.close()
