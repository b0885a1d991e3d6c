"""Other machines, reached by SSH. Drive one with `vivactl --machine NAME COMMAND`, or $VIVA_MACHINE."""

import os
import shlex
import shutil
from typing import Annotated

import typer
from msgspec import Struct

from vivactl.client import Refusal, call
from vivactl.derive import shown
from vivactl.machines.adding import add_machine
from vivactl.machines.checkouts import Branches, checkout_at
from vivactl.machines.everywhere import Inquiry
from vivactl.machines.link import Link
from vivactl.machines.remote import Remote
from vivactl.machines.sending import Sender
from vivactl.text import say, table
from vivad.model.errors import VivaError
from vivad.model.home_paths import home_folder
from vivad.protocol.machine import Machine, machine_folder, machine_names, stored_machine
from vivad.protocol.ssh import PROBE_SECONDS

app = typer.Typer()
Name = Annotated[str, typer.Argument(metavar="NAME", autocompletion=lambda: machine_names(home_folder()))]
_LIST_SECONDS = 3


class MachineView(Struct):
    name: str
    destination: str
    ssh_arguments: list[str]
    home: str
    version: str | None
    problem: str | None  # why its daemon does not answer


@app.callback()
def _owners_only() -> None:
    if "VIVA_SOCKET" in os.environ:
        raise Refusal("FORBIDDEN", "`machine` is the owner's alone", "`vivactl ask` reaches the owner.")


def _print_added(machine: MachineView) -> None:
    say(f"Added {machine.name}: Viva {machine.version}, in {machine.home}.")
    if machine.problem:
        say(f"Its daemon is not running. Start it, with a team: vivactl --machine {machine.name} init")
    say(f"To keep it running there: vivactl --machine {machine.name} autostart enable", "dim")


@app.command()
@shown(_print_added)
def add(
    name: Annotated[str, typer.Argument(help="What to call it.")],
    destination: Annotated[
        list[str], typer.Argument(metavar="SSH_DESTINATION [-- SSH_OPTION...]", help="As `ssh` takes them.")
    ],
    program: Annotated[str, typer.Option(metavar="PATH", help="`vivactl` there, if it is not found.")] = "",
    home: Annotated[str, typer.Option(metavar="PATH", help="Viva's home there. Default: ~/.viva.")] = "",
) -> MachineView:
    """Add a machine that `ssh` reaches with no question asked, and check Viva's version there.

    From then on `status --json` and `report --json` have `machines`: for each its `name`, and its `status` or `report`,
    which is null if there is a `problem`.
    """
    machine, version = add_machine(name, destination, program, home)
    view = _view(machine, Inquiry(name, "daemon.info", {}, PROBE_SECONDS))
    view.version = view.version or version
    return view


def _view(machine: Machine, inquiry: Inquiry) -> MachineView:
    info = inquiry.result()
    version, problem = (info.get("version"), None) if info else (None, inquiry.problem)
    return MachineView(machine.name, machine.destination, list(machine.ssh_arguments), machine.home, version, problem)


def _print_list(machines: list[MachineView]) -> None:
    rows = (
        (it.name, shlex.join([it.destination, *it.ssh_arguments]), it.version, it.problem or "up") for it in machines
    )
    table(rows, ("name", "ssh", "version", "state"), "No machines. See `vivactl machine add --help`.")


@app.command("list")
@shown(_print_list)
def list_() -> list[MachineView]:
    """List the machines, and whether each answers."""
    inquiries = [Inquiry(name, "daemon.info", {}, _LIST_SECONDS) for name in machine_names(home_folder())]
    return [_view(_readable(each.name), each) for each in inquiries]


def _readable(name: str) -> Machine:
    try:
        return stored_machine(home_folder(), name)
    except VivaError as error:
        if error.code != "UNAVAILABLE":
            raise
        return Machine(name, "")


def _print_sent(origins: list[str]) -> None:
    say("\n".join(f"Sent {each}." for each in origins) or "It has no repository from here.")


def _print_removed(removed: dict[str, str]) -> None:
    say(f"Removed {removed['name']}. Its daemon, work and schedules go on.")


@app.command()
@shown(_print_sent)
def send(name: Name, branches: Annotated[list[str] | None, typer.Argument(metavar="[BRANCH]...")] = None) -> list[str]:
    """Send your latest commits now, as for its schedules: this repository's, and those of all that it has."""
    sender, checkout = Sender(Remote(stored_machine(home_folder(), name))), checkout_at(".")
    if unknown := [each for each in branches or [] if not (checkout and Branches(checkout.origin).has(each))]:
        raise Refusal("NOT_FOUND", f"there is no branch {unknown[0]} here", "Run it in the repository that has it.")
    if checkout:
        sender.send(checkout, branches or [])
    return sender.refresh(fetch=True, every=True)


@app.command()
@shown(_print_removed)
def remove(name: Name) -> dict[str, str]:
    """Forget a machine, and close the connection to it. Nothing changes there."""
    if name in _pooled():
        raise Refusal("CONFLICT", f"{name} is in the pool", f"First run `vivactl pool remove {name}`.")
    Link(_readable(name)).close()
    shutil.rmtree(machine_folder(home_folder(), name))
    return {"name": name}


def _pooled() -> list[str]:
    try:
        return [each["name"] for each in call("pool.status")["machines"]]
    except Refusal:  # as with no daemon
        return []
