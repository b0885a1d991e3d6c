"""Handing the daemon to the service manager, and taking it back."""

import getpass
import sys
from pathlib import Path
from typing import Any

from vivactl.client import Refusal
from vivactl.lifecycle import SERVICES, ask_daemon, installed_service, start_daemon, stop_daemon
from vivactl.setup.offline import offline
from vivactl.setup.service import Platform, Service
from vivad.model.home import Home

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


def state(service: Service) -> dict[str, Any]:
    starts = service.starts() if service.installed else None
    return {
        "enabled": starts is not None,
        "platform": service.platform,
        "path": str(service.path),
        "installed": service.installed,
        "starts": starts,
        "running": service.installed and _supervised(service),
        "outdated": service.outdated,
    }


def assess(state: dict[str, Any]) -> dict[str, Any]:
    """The state as one of the doctor's findings."""
    platform, again = state["platform"], "Run `vivactl autostart enable`."
    if not state["installed"]:
        found = "note", "Autostart is off, so after a reboot nothing runs until you start the daemon.", again
    elif not state["enabled"]:
        found = "problem", f"{state['path']} exists, but {platform} does not answer or has it disabled.", again
    elif state["outdated"]:
        found = "warning", f"{state['path']} was edited, or is for another installation or version of Viva.", again
    elif not state["running"]:
        text = f"Autostart is on, at {state['starts']}, but {platform} is not running the daemon now."
        found = (
            "warning",
            text,
            f"Run `vivactl daemon restart`. If that changes nothing, {platform} is not at work here.",
        )
    elif platform == "systemd" and state["starts"] == "login":
        text = "Autostart is on, at login only: the daemon and its agents end when you log out."
        found = "warning", text, f"To start at boot, run `sudo loginctl enable-linger {getpass.getuser()}`."
    else:
        found = "ok", f"Autostart is on: {platform} starts the daemon at {state['starts']}, and again if it dies.", ""
    return {"check": "autostart", "status": found[0], "detail": found[1], "fix": found[2] or None}


def _supervised(service: Service) -> bool:
    daemon = ask_daemon()
    return daemon is not None and daemon["pid"] == service.pid()
