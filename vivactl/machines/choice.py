"""Which machine a command is for, and how it is carried out there."""

import os

from vivactl.client import Refusal, relay_through
from vivactl.text import name_machine
from vivad.model.home_paths import home_folder
from vivad.protocol.machine import HERE, Machine, stored_machine

_ALWAYS_HERE = {"machine"}
# These are about that machine's own processes, terminals, files or keys. All others only send requests.
_RUN_THERE = {"attach", "autostart", "backup", "catalog", "chat", "daemon", "doctor", "engine", "init", "pool", "ui"}


def take_choice(arguments: list[str], default: str | None) -> Machine | None:
    """It takes `--machine NAME` off the front of the arguments."""
    name = None if "VIVA_SOCKET" in os.environ else default
    while arguments and arguments[0].partition("=")[0] == "--machine":
        _, joined, name = arguments.pop(0).partition("=")
        name = name if joined or not arguments else arguments.pop(0)
        if not name:
            raise Refusal("USAGE", "--machine needs a name", "See `vivactl machine list`.")
        if "VIVA_SOCKET" in os.environ:
            raise Refusal("FORBIDDEN", "only the owner may drive another machine", "Leave --machine out.")
    if name == HERE:
        relay_through(None)
        name_machine(HERE if default else None)
    if not name or name == HERE or not arguments or arguments[0] in _ALWAYS_HERE or arguments[0].startswith("-"):
        return None
    return None if "--help" in arguments else stored_machine(home_folder(), name)


def turn_to(machine: Machine, arguments: list[str]) -> int | None:
    """The exit code, if the whole command was run there. Otherwise this process's requests go there from now on."""
    from vivactl.machines.relay import Relay

    if arguments[0] == "open" and "--path" not in arguments:
        hint = (
            f"See the work with `vivactl --machine {machine.name} diff TASK`, or its folder there with `open --path`."
        )
        raise Refusal("USAGE", f"the worktree is on {machine.name}, where this editor cannot open it", hint)
    if arguments[0] == "import":
        raise Refusal(
            "USAGE", f"{machine.name} cannot import from here", "Copy the export there, and log in to import it."
        )
    if arguments[0] in _RUN_THERE:
        from vivactl.machines.there import run_in_login

        return run_in_login(machine, arguments)
    name_machine(machine.name)
    relay_through(Relay(machine).call)
    return None
