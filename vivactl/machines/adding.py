"""Puts another machine on record, once Viva has been found there."""

import os

from vivactl.client import Refusal
from vivactl.machines.link import Link
from vivad.model.home_paths import home_folder, owner_socket
from vivad.protocol.address import SOCKET_PATH_LIMIT
from vivad.protocol.machine import Machine, checked_name, machine_names, store_machine, stored_machine
from vivad.protocol.ssh import new_machine, probe


def add_machine(name: str, destination: list[str], program: str = "", home: str = "") -> tuple[Machine, str]:
    """With Viva's version there."""
    machine = new_machine(checked_name(name), destination)._replace(program=program, home=home)
    known = stored_machine(home_folder(), name) if name in machine_names(home_folder()) else None
    if known and known.destination != machine.destination:
        hint = f"Choose another name, or first run `vivactl machine remove {name}`."
        raise Refusal("CONFLICT", f"{name} is already {known.destination}", hint)
    machine, version = probe(machine)
    if len(os.fsencode(owner_socket(machine.home))) > SOCKET_PATH_LIMIT:
        hint = "Make a short link to it there, and give that with --home."
        raise Refusal("INVALID", f"{machine.home} is too long a path for SSH to reach its socket", hint)
    if known:
        Link(known).close()
    store_machine(home_folder(), machine)
    return machine, version
