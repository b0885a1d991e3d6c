"""The commands that read a lot, at the usual size and at ten times it, and how long `status` waits meanwhile."""

import json
import statistics
import subprocess
import threading
import time
from contextlib import contextmanager
from itertools import count

from history import add_history
from measure import batch, daemon, drain, report, vivactl
from recall import prose
from support.harness import BIN, make_repository
from vivactl.client import Client

# The usual size: last night's branches, earlier runs, entries of knowledge, and lines in one log.
BRANCHES, RUNS, ENTRIES, LINES = 10, 1000, 200, 10_000
SECONDS = 0.5  # an action is repeated for this long
_WORK = "seq 300 > $VIVA_TASK.txt && git add . && git commit -qm Work"


def fill(viva, scale):
    """It returns the id of the run with the long log."""
    add_history(viva, RUNS * scale)
    batch(viva, _WORK, BRANCHES * scale, repo=[str(make_repository(viva.root / "shop"))], check="true")
    for _ in range(ENTRIES * scale):
        text = {"title": prose("English", 6), "body": prose("English", 60), "provenance": "made up"}
        viva.call("knowledge.add", kind="team_knowledge", **text)
    drain(viva)
    return viva.finish(f"seq -f 'line %g of what a busy agent might print, at a usual length' {LINES * scale}")["id"]


@contextmanager
def mcp(viva):
    """A function that calls a tool. It speaks the protocol itself, so that no client library is timed."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([BIN / "vivactl", "mcp"], env=viva.env, text=True, **pipes) as server:
        ids = count()

        def send(method, **message):
            print(json.dumps({"jsonrpc": "2.0", "method": method, **message}), file=server.stdin, flush=True)

        def ask(method, **params):
            send(method, id=next(ids), params=params)
            result = json.loads(server.stdout.readline())["result"]
            assert not result.get("isError"), result
            return json.loads(result["content"][0]["text"]) if "content" in result else result

        ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "bench", "version": "1"})
        send("notifications/initialized")
        yield lambda command, **arguments: ask("tools/call", name=command.replace(".", "_"), arguments=arguments)


def actions(viva, tool, scale):
    log = fill(viva, scale)
    folders, words = (str(viva.root / f"export{number}") for number in count()), prose("English", 3)

    def whole_report(call):
        assert len(call("report")["forecasts"][0]["order"]) == BRANCHES * scale

    def whole_log(call):
        page = {"offset": 0, "done": False}
        while not page["done"]:
            page = call("logs", id=log, offset=page["offset"])

    return {
        "report, socket": lambda: whole_report(viva.call),
        "report, CLI": vivactl(viva, "report"),
        "report --html, CLI": vivactl(viva, "report", "--html", viva.root / "report.html"),
        "report, MCP": lambda: whole_report(tool),
        "knowledge search, socket": lambda: viva.call("knowledge.search", words=words),
        "knowledge search, CLI": vivactl(viva, "knowledge", "search", words),
        "knowledge search, MCP": lambda: tool("knowledge.search", words=words),
        "export, socket": lambda: viva.call("export", path=next(folders)),
        "export, CLI": lambda: vivactl(viva, "export", next(folders))(),
        "logs, socket": lambda: whole_log(viva.call),
        "logs, CLI": vivactl(viva, "logs", log),
        "logs, MCP": lambda: whole_log(tool),
        "status, MCP": lambda: tool("status"),
        "a pause, for comparison": lambda: time.sleep(SECONDS),
    }


def timed(viva, action):
    """The action's median, and the longest that `status` took meanwhile, in milliseconds."""
    waits, times, done = [], [], threading.Event()

    def keep_asking():
        with Client(viva.client.path) as client:
            client.call("status")
            while not done.wait(0.02):
                waits.append(_milliseconds(lambda: client.call("status")))

    asking = threading.Thread(target=keep_asking)
    asking.start()
    try:
        while sum(times) < SECONDS * 1000:
            times.append(_milliseconds(action))
    finally:
        done.set()
        asking.join()
    return statistics.median(times), max(waits)


def _milliseconds(action):
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1000


def main():
    report("reading: the usual size", f"{BRANCHES} branches, {RUNS:,} runs, {ENTRIES} entries, {LINES:,} lines of log")
    with daemon(4) as usual, daemon(4) as large, mcp(usual) as usual_tool, mcp(large) as large_tool:
        few, many = actions(usual, usual_tool, 1), actions(large, large_tool, 10)
        for name in few:  # The sizes take turns, so that a change in the machine's load meets both alike.
            (small, one), (big, other) = timed(usual, few[name]), timed(large, many[name])
            figure = f"{small:.1f} ms; at 10x {big:.1f} ms, {big / small:.1f}x; worst status {max(one, other):.0f} ms"
            report(name, figure)


if __name__ == "__main__":
    main()
