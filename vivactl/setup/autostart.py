"""Handing the daemon to the service manager, and taking it back."""

import getpass
import sys
from functools import partial
from pathlib import Path

from msgspec import Struct

from vivactl.client import Refusal
from vivactl.setup.lifecycle import SERVICES, ask_daemon, installed_service, start_daemon, stop_daemon
from vivactl.setup.offline import offline
from vivactl.setup.service import Platform, Service
from vivad.model.home import Home
from vivad.protocol.setup import Finding

_NATIVE: Platform = "launchd" if sys.platform == "darwin" else "systemd"


def service_for(platform: Platform | None) -> Service:
    return SERVICES[platform]() if platform else installed_service() or SERVICES[_NATIVE]()


def enable(service: Service) -> None:
    """A daemon that is already as it should be is left alone."""
    service.require()
    supervised = _supervised(service)  # first, since this is refused inside a run
    changed, first_time = offline("save") or service.outdated, not service.installed
    try:
        service.enable()
    except Refusal:
        if first_time:  # A unit left behind would send every `daemon start` to a manager that refuses it.
            _uninstall(service)
        raise
    if changed or not supervised:
        stop_daemon()
    start_daemon()


def disable(service: Service) -> None:
    """A daemon that was running goes on, outside the service manager."""
    if not service.installed:
        return
    was_running = stop_daemon()
    _uninstall(service)
    if was_running:
        start_daemon()


def _uninstall(service: Service) -> None:
    if service.installed:
        service.disable()
    Home(Path(service.home)).environment.unlink(missing_ok=True)


class State(Struct):
    enabled: bool
    platform: Platform
    path: str
    installed: bool
    starts: str | None
    running: bool
    outdated: bool


def state(service: Service) -> State:
    starts = service.starts() if service.installed else None
    running = service.installed and _supervised(service)
    return State(
        bool(starts), service.platform, str(service.path), service.installed, starts, running, service.outdated
    )


def assess(state: State) -> Finding:
    platform, finding = state.platform, partial(Finding, "autostart", fix="Run `vivactl autostart enable`.")
    if not state.installed:
        return finding("note", "Autostart is off, so after a reboot nothing runs until you start the daemon.")
    if not state.enabled:
        return finding("problem", f"{state.path} exists, but {platform} does not answer or has it disabled.")
    if state.outdated:
        return finding("warning", f"{state.path} was edited, or is for another installation or version of Viva.")
    if not state.running:
        text = f"Autostart is on, at {state.starts}, but {platform} is not running the daemon now."
        fix = f"Run `vivactl daemon restart`. If that changes nothing, {platform} is not at work here."
        return finding("warning", text, fix=fix)
    if platform == "systemd" and state.starts == "login":
        text = "Autostart is on, at login only: the daemon and its agents end when you log out."
        fix = f"To start at boot, run `sudo loginctl enable-linger {getpass.getuser()}`."
        return finding("warning", text, fix=fix)
    text = f"Autostart is on: {platform} starts the daemon at {state.starts}, and again if it dies."
    return finding("ok", text, fix=None)


def _supervised(service: Service) -> bool:
    daemon = ask_daemon()
    return daemon is not None and daemon.pid == service.pid()
