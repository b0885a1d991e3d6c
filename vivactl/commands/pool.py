"""Let other machines take this one's runs."""

import os
from typing import Annotated

import typer

from vivactl.client import Refusal, ask
from vivactl.derive import prints, shown, takes
from vivactl.machines.adding import add_machine
from vivactl.text import say, table, when
from vivad.model.home_paths import home_folder
from vivad.model.language import colon, english, retold, tr, trc
from vivad.protocol.machine import stored_machine
from vivad.protocol.pool import ADD, GIVE_UP, REMOVE, START, STATUS, STOP, GivenUp, Joining, PoolView, Start
from vivad.protocol.ssh import run_there

app = typer.Typer()
Destination = Annotated[
    list[str] | None,
    typer.Argument(metavar="[SSH_DESTINATION]...", help="For a machine that is not yet known, as with `machine add`."),
]


@prints(STOP, app)
@prints(REMOVE, app)
@prints(STATUS, app)
def _print(pool: PoolView) -> None:
    if pool.joined_as:
        say(tr("This machine takes runs from another's pool, as {name}.", name=pool.joined_as))
    if not pool.on:
        off = tr("The pool is off. To start it: vivactl pool start")
        say(tr("It has no pool of its own.") if pool.joined_as else off)
        return
    given = tr("The pool is on, with {address}.", address=pool.temporal)
    say(tr("The pool is on, with its own Temporal.") if pool.temporal == "embedded" else given, "bold")
    if pool.problem:
        say(tr("Nothing is offered: {problem}.", problem=retold(pool.problem)), "red")
    states = {
        "ready": trc("machine", "ready"),
        "connecting": trc("machine", "connecting"),
        "out_of_reach": trc("machine", "out of reach"),
        "unfit": trc("machine", "unfit"),
        "off": trc("machine", "off"),
    }
    rows = (
        (it.name, states[it.state], f"{it.running}/{it.slots}" if it.slots else it.running, it.engines)
        for it in pool.machines
    )
    table(rows, trc("headings", "machine state runs engines").split())
    for it in pool.machines:
        if problem := retold(it.problem):
            silent = tr("Since {since}, {problem}", since=when(it.since), problem=problem)
            say(silent if it.state == "out_of_reach" else colon(it.name, problem))
    if len(pool.machines) == 1:
        say(tr("Join a machine: vivactl pool add NAME [SSH_DESTINATION]"))


@app.command("start")
@shown(_print, help=START.help)
@takes(Start)
def _start(args: Start) -> PoolView:
    args.path = os.environ.get("PATH", "")
    return ask(START, args)


@app.command("add")
@shown(_print, help=ADD.help)
@takes(Joining)
def _add(args: Joining, destination: Destination = None) -> PoolView:
    if not ask(STATUS).on:
        raise Refusal("CONFLICT", "the pool is off", english("Start it first: vivactl pool start"))
    machine = add_machine(args.name, destination)[0] if destination else stored_machine(home_folder(), args.name)
    if (started := run_there(machine, machine.program, "daemon", "start", seconds=120)).returncode:
        said = started.stderr.decode(errors="replace").strip()[-500:]
        raise Refusal("UNAVAILABLE", f"the daemon does not start on {args.name}: {said}", "Run `vivactl doctor` there.")
    return ask(ADD, args)


@prints(GIVE_UP, app)
def _given_up(it: GivenUp) -> None:
    step = f"vivactl continue {it.id} --on here"
    say(tr("Gave up {id} on {machine}. To go on with its task: {step}", id=it.id, machine=it.machine, step=step))
