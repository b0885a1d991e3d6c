"""The keys that arrange the tabs and panes in sight. Most hand the keyboard back to the terminal."""

from collections.abc import Awaitable, Callable

from vivactl.workbench.actions import Subject
from vivactl.workbench.bench import Bench
from vivactl.workbench.forms import Field, Values
from vivactl.workbench.terminals import EDITOR
from vivad.model.language import tr
from vivad.protocol.execution import STOP, Stop

Run = Callable[[Bench, Subject], Awaitable[None]]
_SHELLS = ("sh", "bash", "dash", "zsh", "fish", "ksh", "nu")


def tmux(command: str, *arguments: str, part: str = "") -> Run:
    async def run(bench: Bench, subject: Subject) -> None:
        bench.terminals.do(bench.shown, command, *arguments, part=part)
        bench.keyboard.to_terminals()

    return run


def split(direction: str) -> Run:
    async def run(bench: Bench, subject: Subject) -> None:
        bench.terminals.split(bench.shown, direction)
        bench.keyboard.to_terminals()

    return run


async def new_tab(bench: Bench, subject: Subject) -> None:
    if bench.terminals.tmux.has_session(bench.shown):
        bench.terminals.new_tab(bench.shown)
    await bench.open_place(bench.shown)


async def back(bench: Bench, subject: Subject) -> None:
    bench.keyboard.to_terminals()


async def hide_sidebar(bench: Bench, subject: Subject) -> None:
    bench.keyboard.to_terminals(alone=True)


async def rename_tab(bench: Bench, subject: Subject) -> None:
    async def send(values: Values) -> None:
        bench.terminals.rename(bench.shown, " ".join(values["name"].split()))
        bench.keyboard.to_terminals()

    await bench.fill(tr("Rename the tab"), tr("rename"), [Field("name", tr("Name"), required=True)], send)


async def close_pane(bench: Bench, subject: Subject) -> None:
    """An agent is stopped on the record first. Only an idle shell or a view closes unasked."""
    facts = bench.terminals.do(bench.shown, "display-message", "-p", "#{pane_id}\t#{@shows}\t#{pane_current_command}")
    pane, shows, program = facts.split("\t", 2)
    agent = next((each for each in bench.board.agents if each.id == shows and each.live and each.interactive), None)
    owners = tr("Your editor") if shows.startswith(EDITOR) else None if shows or program in _SHELLS else program
    busy = agent.member if agent else owners
    verb = tr("stop and close") if agent else tr("close")
    if busy and not await bench.confirm(tr("Close the pane"), verb, ("", tr("{who} is running in it.", who=busy))):
        return
    if agent:
        await bench.ask(STOP, Stop(agent.id))
    bench.terminals.tmux.run(["kill-pane", "-t", pane])
    if bench.terminals.tmux.has_session(bench.shown):
        bench.keyboard.to_terminals()
