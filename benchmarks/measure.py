"""Timing, and the scratch daemons that are timed."""

import statistics
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from support.harness import BIN, Viva


def report(work, figure, target=""):
    print(f"{work:<58} {figure:<62} {target}", flush=True)


def medians(actions, rounds):
    """Milliseconds for each action. They take turns, so that a change in the machine's load meets all alike."""
    times = [[] for _ in actions]
    for _ in range(rounds + 1):
        for action, taken in zip(actions, times, strict=True):
            start = time.perf_counter()
            action()
            taken.append(time.perf_counter() - start)
    return [statistics.median(taken[1:]) * 1000 for taken in times]


def process(*argv, env=None):
    return lambda: subprocess.run(argv, env=env, stdout=subprocess.DEVNULL, check=True)


def vivactl(viva, *arguments):
    return process(BIN / "vivactl", *arguments, env=viva.env)


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory(prefix="bench") as folder:
        yield Path(folder)


@contextmanager
def daemon(max_running=None, sleeping=0):
    with scratch() as root:
        viva = Viva(root)
        try:
            viva.start().member("dev")
            if max_running:
                viva.call("config.set", key="max_running", value=max_running)
            if sleeping:
                batch(viva, "exec sleep 3000", sleeping)
            yield viva
        finally:
            viva.close()


def batch(viva, text, count, **options):
    place = {} if "repo" in options else {"no_repo": True}
    return viva.call("run.batch", runs=[{"text": text}] * count, defaults={"to": "dev", **place, **options})


def drain(viva):
    while not viva.call("wait", all=True)["done"]:
        pass
