"""Starting and stopping the daemon: through the service manager if autostart is on, and otherwise directly."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import IO, Any

import psutil

from vivactl.client import NOT_RUNNING, Client, Refusal
from vivactl.setup.launchd import Launchd
from vivactl.setup.service import PATIENCE, Platform, Service
from vivactl.setup.systemd import Systemd
from vivad.address import home_folder
from vivad.home import Home

SERVICES: dict[Platform, Callable[[], Service]] = {"systemd": Systemd, "launchd": Launchd}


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


def installed_service() -> Service | None:
    """What starts this home's daemon, if autostart is on."""
    return next((service for make in SERVICES.values() if (service := make()).installed), None)


def start_daemon() -> dict[str, Any]:
    """Returns once it answers."""
    if running := ask_daemon():
        return running
    began = time.time()
    if service := installed_service():
        service.start()
        hint = "Its unit is out of date: run `vivactl autostart enable`." if service.outdated else service.remedy
        return _await_answer(lambda: _logged_refusal(began), hint)
    with tempfile.TemporaryFile("w+", errors="replace") as errors:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "vivad"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            cwd="/",
            env=os.environ | {"VIVA_HOME": home_folder()},
            start_new_session=True,
        )
        return _await_answer(lambda: _printed_refusal(process, errors), "See `vivactl daemon logs`.")


def stop_daemon() -> bool:
    """Whether there was one to stop. Returns once it has gone."""
    daemon = ask_daemon()
    if service := installed_service():
        if daemon and _is_service(daemon["pid"]):  # else a manager that cannot be reached would just start it again
            service.require()
        service.stop()
    if daemon is None:
        return False
    ask_daemon("daemon.stop")  # for one that was started by hand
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


def log_entries(count: int) -> list[dict[str, Any]]:
    """The last entries of the daemon's own log. One that a crash or a full disk cut short is passed over."""
    log = Home(Path(home_folder())).log
    entries = []
    for line in log.read_text("utf-8", "replace").split("\n")[-count - 1 : -1] if log.exists() else []:
        with suppress(ValueError):
            entries.append(json.loads(line))
    return entries


def _is_service(pid: int) -> bool:
    with suppress(psutil.Error):
        return "--service" in psutil.Process(pid).cmdline()
    return False


def _await_answer(refusal: Callable[[], tuple[str, str] | None], hint: str) -> dict[str, Any]:
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        if running := ask_daemon():
            return running
        if refused := refusal():
            raise Refusal("UNAVAILABLE", f"the daemon did not start: {refused[0]}", refused[1])
        time.sleep(0.02)
    raise Refusal("UNAVAILABLE", f"the daemon gave no answer in {PATIENCE} s", hint)


def _printed_refusal(process: subprocess.Popen[bytes], errors: IO[str]) -> tuple[str, str] | None:
    if process.poll() is None:
        return None
    errors.seek(0)
    said = errors.read()
    if said.startswith("error: CONFLICT"):  # another start won the lock, and that daemon will answer
        return None
    cause, _, hint = said.removeprefix("error: UNAVAILABLE: ").strip().rpartition("\n")
    return cause or f"it exited with {process.returncode}", hint or "See `vivactl daemon logs`."


def _logged_refusal(since: float) -> tuple[str, str] | None:
    for entry in log_entries(1):
        if entry["event"] == "daemon.refused" and datetime.fromisoformat(entry["timestamp"]).timestamp() >= since:
            return entry["cause"], entry["hint"]
    return None
