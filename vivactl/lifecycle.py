"""Starting and stopping the daemon's process."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from typing import Any

import psutil

from vivactl.client import NOT_RUNNING, Client, Refusal
from vivad.address import home_folder

PATIENCE = 60


def ask_daemon(command: str = "daemon.info") -> dict[str, Any] | None:
    """None if no daemon is running."""
    try:
        with Client(patience=0) as client:
            answer: dict[str, Any] = client.call(command)
    except Refusal as refusal:
        if refusal.code != NOT_RUNNING:
            raise
        return None
    return answer


def start_daemon() -> dict[str, Any]:
    if running := ask_daemon():
        return running
    with tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "vivad"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            cwd="/",
            env=os.environ | {"VIVA_HOME": home_folder()},
            start_new_session=True,
        )
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            if running := ask_daemon():
                return running
            errors.seek(0)
            # If another start won the lock, that daemon will answer.
            if process.poll() is not None and not (said := errors.read()).startswith("error: CONFLICT"):
                cause, _, hint = said.removeprefix("error: UNAVAILABLE: ").strip().rpartition("\n")
                raise Refusal("UNAVAILABLE", f"the daemon did not start: {cause}", hint)
            time.sleep(0.02)
    raise Refusal("UNAVAILABLE", f"the daemon gave no answer in {PATIENCE} s", "See `vivactl daemon logs`.")


def stop_daemon() -> bool:
    """Whether there was one to stop. Returns once it has gone."""
    if (daemon := ask_daemon("daemon.stop")) is None:
        return False
    deadline = time.monotonic() + PATIENCE
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(daemon["pid"])
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() > deadline:
                raise Refusal(
                    "UNAVAILABLE", f"the daemon is still running after {PATIENCE} s", f"kill -9 {process.pid}"
                )
            time.sleep(0.01)
    return True
