"""The doctor's findings: the daemon's, and those that only the owner's shell can make."""

import getpass
import os
import re
import sys

import msgspec

from vivactl.client import Refusal, ask
from vivactl.setup.autostart import assess, service_for, state
from vivactl.setup.lifecycle import find_daemon
from vivactl.setup.offline import offline
from vivactl.text import clean, say, styled, width
from vivad import __version__
from vivad.model.language import padded, retold
from vivad.protocol.setup import DOCTOR, SELF_TEST, Finding, Shell
from vivad.protocol.status import STATUS

_STYLES = {"ok": "green", "note": "dim", "warning": "yellow", "problem": "red"}
_RESTART = "Run `vivactl daemon restart`; running agents go on."


def gather() -> list[Finding]:
    daemon = _daemon()
    # Without a daemon to ask, the checks run in the environment that one would get.
    found = ask(DOCTOR, Shell(_sendable_environment())) if daemon.status == "ok" else offline("check")
    return [daemon, *msgspec.convert(found, list[Finding]), assess(state(service_for(None)))]


def self_test() -> list[Finding]:
    return list(map(anonymous, ask(SELF_TEST)))


def self_test_on_a_mac() -> list[Finding]:
    return self_test() if ask(STATUS).daemon.sandbox.startswith("seatbelt") else []


def anonymous(finding: Finding) -> Finding:
    """Without the owner's home and name in paths, and without the login in a URL."""

    def scrubbed(text: str) -> str:
        for home in {os.path.expanduser("~"), os.path.realpath(os.path.expanduser("~"))} - {"/"}:
            text = re.sub(rf"{re.escape(home)}(?![\w-])", "~", text)
        text = re.sub(rf"/{re.escape(getpass.getuser())}(?=/)", "/USER", text)
        return re.sub(r"://[^/\s]*@", "://", text)

    return Finding(finding.check, finding.status, scrubbed(finding.detail), finding.fix and scrubbed(finding.fix))


def print_findings(findings: list[Finding]) -> None:
    room = max((width(finding.check) for finding in findings), default=0) + 2
    for finding in findings:
        name = finding.check + " " * (room - width(finding.check))
        print(styled(padded(retold(finding.status), 9), _STYLES[finding.status]) + clean(name + retold(finding.detail)))
        if finding.fix:
            say(f"{' ' * (9 + room)}→ {retold(finding.fix)}")


def _daemon() -> Finding:
    def finding(detail: str, fix: str | None = None) -> Finding:
        return Finding("daemon", "problem" if fix else "ok", detail, fix)

    try:
        daemon = find_daemon()
    except Refusal as refusal:
        if refusal.code == "FORBIDDEN":
            raise
        return finding(refusal.message, refusal.hint)
    if daemon is None:
        return finding("It is not running.", "Run `vivactl daemon start`.")
    if daemon.version != __version__:
        return finding(f"It runs version {daemon.version}, but vivactl is {__version__}.", _RESTART)
    return finding(f"Version {__version__}, pid {daemon.pid}, for {daemon.home}.")


def _sendable_environment() -> dict[str, str]:
    """A request is UTF-8, and a stray variable need not be."""
    encoding = sys.getfilesystemencoding()
    return {name.decode(encoding, "replace"): value.decode(encoding, "replace") for name, value in os.environb.items()}
