"""A whole command, run on the other machine as the owner would run it after logging in."""

import subprocess
import sys

from vivactl.client import UNREACHED, Refusal
from vivactl.machines.checkouts import checkout_at
from vivactl.machines.link import Link
from vivactl.machines.remote import Remote
from vivactl.machines.sending import Sender
from vivactl.text import clean
from vivad.protocol import ssh
from vivad.protocol.machine import Machine

_INTERACTIVE = {"attach", "backup", "chat", "engine", "ui"}
_IN_FOLDER = 'cd "${1:-$HOME}" && shift && exec env "$@"'


def run_in_login(machine: Machine, arguments: list[str]) -> int:
    link, folder = Link(machine), ""
    link.connect(afresh=True)  # One from before a sleep may be dead, and nothing here would notice.
    if arguments in (["init"], ["init", "--json"], ["ui"]) and (checkout := checkout_at(".")):
        if arguments[0] == "init" and (code := _run(link, ["daemon", "start"], "", shown=False)):
            return code
        try:
            folder = Sender(Remote(machine)).send(checkout)
        except Refusal as refusal:
            if refusal.code != "INVALID":  # Both are of use without this repository too.
                raise
    return _run(link, arguments, folder)


def _run(link: Link, arguments: list[str], folder: str, shown: bool = True) -> int:
    machine = link.machine
    terminal = arguments[0] in _INTERACTIVE and sys.stdin.isatty() and sys.stdout.isatty() and "--json" not in arguments
    command = [
        "/bin/sh",
        "-c",
        _IN_FOLDER,
        "viva",
        folder,
        f"VIVA_KNOWN_AS={machine.name}",
        machine.program,
        *arguments,
    ]
    # A login shell has the PATH on which the agent CLIs are.
    login = ["/bin/sh", "-c", 'exec "${SHELL:-/bin/sh}" -l -c "$1"', "viva"]
    line = ssh.remote_line(machine, [*login, ssh.remote_line(machine, command, marked=not terminal)], marked=False)
    argv = [*link.argv(terminal=terminal), line]
    with subprocess.Popen(argv, cwd=link.folder, stdout=None if terminal else subprocess.PIPE) as process:
        lines = (each.decode(errors="replace") for each in process.stdout or ())
        if f"{ssh.MARK}\n" in lines and shown:  # which reads up to it
            for each in lines:
                print(clean(each), end="", flush=True)
        list(lines)
    if process.returncode == ssh.SSH_FAILED:
        raise Refusal(UNREACHED, f"the connection to {machine.name} was lost", "Work there goes on. Try again.")
    return process.returncode
