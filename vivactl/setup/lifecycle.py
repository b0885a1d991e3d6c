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
from typing import IO, Any

import psutil

from vivactl.client import NOT_RUNNING, Client, Refusal
from vivactl.setup.launchd import Launchd
from vivactl.setup.service import PATIENCE, Platform, Service
from vivactl.setup.systemd import Systemd
from vivad.model.home import current_home
from vivad.model.home_paths import home_folder
from vivad.model.options import Arguments
from vivad.protocol.command import Command
from vivad.protocol.status import INFO, STOP, DaemonInfo

SERVICES: dict[Platform, Callable[[], Service]] = {"systemd": Systemd, "launchd": Launchd}
_STAND_IN_PATIENCE = 2


def ask_daemon(command: Command[Arguments, DaemonInfo] = INFO) -> DaemonInfo | None:
    """None if no daemon is running."""
    try:
        with Client(patience=0) as client:
            return client.ask(command)
    except Refusal as refusal:
        if refusal.code != NOT_RUNNING:
            raise
        return None


def installed_service() -> Service | None:
    """What starts this home's daemon, if autostart is on."""
    return next((service for make in SERVICES.values() if (service := make()).installed), None)


def find_daemon() -> DaemonInfo | None:
    """Like `ask_daemon`, but one that is starting or stopping is waited for, and one that is stuck is reported."""
    deadline = time.monotonic() + PATIENCE
    while not (daemon := ask_daemon()) and (silent := _lock_holder()):
        if silent.info["status"] == psutil.STATUS_STOPPED or time.monotonic() > deadline:
            hint = f"If it is suspended: `kill -CONT {silent.pid}`. Or `kill -9 {silent.pid}`; running agents go on."
            raise Refusal("UNAVAILABLE", f"the daemon, pid {silent.pid}, is there but does not answer", hint)
        time.sleep(0.05)
    return daemon


def start_daemon() -> DaemonInfo:
    """Returns once it answers."""
    if running := find_daemon():
        return running
    service = installed_service()
    return (service and _start_through(service)) or _start_directly()


def stop_daemon() -> bool:
    """Whether there was one to stop. Returns once it has gone."""
    service = installed_service()
    daemon = ask_daemon() if service else find_daemon()
    if service:
        if daemon and _is_service(daemon.pid):  # else a manager that cannot be reached would just start it again
            service.require()
        service.stop()
        daemon = daemon or find_daemon()
    if daemon is None:
        return False
    ask_daemon(STOP)  # for one that was started by hand
    deadline = time.monotonic() + PATIENCE
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(daemon.pid)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() > deadline:
                message = f"the daemon is still running after {PATIENCE} s"
                raise Refusal("UNAVAILABLE", message, f"End it with `kill -9 {process.pid}`; running agents go on.")
            time.sleep(0.01)
    return True


def log_entries(count: int) -> list[dict[str, Any]]:
    """The last entries of the daemon's own log. One that a crash or a full disk cut short is passed over."""
    log = current_home().log
    entries = []
    for line in log.read_text("utf-8", "replace").split("\n")[-count - 1 : -1] if log.exists() else []:
        with suppress(ValueError):
            entries.append(json.loads(line))
    return entries


def _is_service(pid: int) -> bool:
    return "--service" in _arguments(pid)


def _arguments(pid: int) -> list[str]:
    with suppress(psutil.Error, SystemError):  # which psutil can raise on macOS, of a process that is ending
        return psutil.Process(pid).cmdline()
    return []


def _lock_holder() -> psutil.Process | None:
    """Looked for among the processes, since trying the lock could make a daemon that is just starting give up."""
    lock = os.path.realpath(current_home().lock_file)
    for process in psutil.process_iter(["status"]):
        if any(os.path.basename(word) == "vivad" for word in _arguments(process.pid)[:4]):
            with suppress(psutil.Error):
                if any(file.path == lock for file in process.open_files()):
                    return process
    return None


def _start_through(service: Service) -> DaemonInfo | None:
    """None if only a stand-in for the manager answers, as in some containers: it takes any order, and does nothing."""
    began = time.time()
    service.start()
    genuine = service.knows_daemon()
    daemon = _await_answer(lambda: _logged_refusal(began), PATIENCE if genuine else _STAND_IN_PATIENCE)
    if genuine and not daemon:
        raise _no_answer(
            "Its unit is out of date: run `vivactl autostart enable`." if service.outdated else service.remedy
        )
    return daemon or find_daemon()


def _start_directly() -> DaemonInfo:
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
        if daemon := _await_answer(lambda: _printed_refusal(process, errors), PATIENCE):
            return daemon
    raise _no_answer("See `vivactl daemon logs`.")


def _await_answer(refusal: Callable[[], tuple[str, str] | None], seconds: float) -> DaemonInfo | None:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        if running := ask_daemon():
            return running
        if refused := refusal():
            raise Refusal("UNAVAILABLE", f"the daemon did not start: {refused[0]}", refused[1])
        time.sleep(0.02)
    return None


def _no_answer(hint: str) -> Refusal:
    return Refusal("UNAVAILABLE", f"the daemon gave no answer in {PATIENCE} s", hint)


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
