"""Every key of the sidebar, declared once: the hints, the help and the palette all come from this table."""

from typing import NamedTuple

from textual.content import Content

from vivactl.workbench import actions, arranging, existing, finishing, housekeeping, starting
from vivactl.workbench.actions import Subject
from vivactl.workbench.arranging import Run
from vivactl.workbench.bench import Bench
from vivactl.workbench.browser import Page
from vivactl.workbench.colours import ACCENT, DIM
from vivactl.workbench.dialogs import Option
from vivactl.workbench.hints import Hint, key_name
from vivactl.workbench.terminals import key_label
from vivad.protocol.queue import PAUSE, RESUME
from vivad.protocol.workbench import Agent


class Action(NamedTuple):
    key: str
    title: str
    run: Run


async def switch_workspace(bench: Bench, subject: Subject) -> None:
    places = [each for each in bench.board.places if each.kind == "repository"]
    choices = [
        (name, ", ".join(each.title for each in places if each.workspace_id == id), id)
        for id, name in bench.board.workspaces.items()
    ]
    if (chosen := await bench.pick("Workspace", [*choices, ("All workspaces", "", "")])) is not None:
        bench.enter(chosen)
        bench.sidebar.point_at_places()


async def go_to(bench: Bench, subject: Subject) -> None:
    board = bench.board
    choices: list[Option] = [(p.title, p.branch or p.path, p) for p in board.places]
    choices += [(f"{each.member}: {each.title}", f"{each.state} {each.id}", each) for each in board.agents]
    await actions.choose(bench, await bench.pick("Go to", choices))


async def palette(bench: Bench, subject: Subject) -> None:
    choices = [(each.title, key_name(key_for(bench, each.key)), each) for group in GROUPS.values() for each in group]
    if action := await bench.pick("Commands", choices):
        await action.run(bench, subject)


async def pause_queue(bench: Bench, subject: Subject) -> None:
    await (bench.ask(RESUME) if bench.board.paused else bench.ask(PAUSE))


async def show_keys(bench: Bench, subject: Subject) -> None:
    first = f"{key_label(bench.board.key)} moves between the terminals and the sidebar, where these work:\n"
    columns = [[(title, "", "bold"), *_entries(bench, group)] for title, group in GROUPS.items()]
    parts: list[str | tuple[str, str]] = [(first, DIM)]
    for row in range(max(map(len, columns))):
        parts.append("\n")
        for key, title, style in (column[row] if row < len(column) else ("", "", "") for column in columns):
            parts += [(f"{key:<3} ", style), f"{title:<21}"] if title else [(f"{key:<25}", style)]
    await bench.read("Keys", Content.assemble(*parts), wide=True)


async def quit_(bench: Bench, subject: Subject) -> None:
    bench.exit()


def key_for(bench: Bench, usual: str) -> str:
    """Nothing, if the owner has given that key to another action. The palette still has it."""
    own = bench.board.keys
    return own.get(usual, "" if usual in own.values() else usual)


def _entries(bench: Bench, group: list[Action]) -> list[tuple[str, str, str]]:
    return [(key_name(key), each.title, f"bold {ACCENT}") for each in group if (key := key_for(bench, each.key))]


def pages() -> dict[str, Page]:
    """Imported once the workbench is open, since their declarations would delay that."""
    from vivactl.workbench.pages import PAGES

    return PAGES


async def triage(bench: Bench, subject: Subject) -> None:
    from vivactl.workbench.triage import go_through  # late, as the pages are

    await go_through(bench)


def _page(name: str) -> Run:
    return lambda bench, subject: pages()[name].open(bench)


GROUPS = {
    "Work": [
        Action("a", "Agent, new worktree", starting.quick_agent),
        Action("A", "Agent, with options", starting.new_agent),
        Action("n", "New task", starting.new_task),
        Action("d", "Dispatch", starting.dispatch),
        Action("c", "Continue or answer", starting.continue_),
        Action("r", "Reopen the session", starting.reopen),
        Action("s", "Stop", actions.stop),
        Action("h", "Allow refused hosts", actions.allow_hosts),
        Action("i", "Inspect the task", actions.inspect),
        Action("l", "Show the log", actions.show_log),
        Action("v", "Review the diff", actions.review),
        Action("e", "Open in the editor", actions.edit),
        Action("D", "Deliver", finishing.deliver),
        Action("x", "Clean up", finishing.clean),
        Action(".", "Dismiss the notice", actions.dismiss),
        Action("", "Adopt this worktree", existing.adopt),
        Action("", "Take up a pull request", existing.take_pull),
        Action("", "New task on a branch or in a folder", existing.task_on_branch),
        Action("", "Pause or resume the queue", pause_queue),
        Action("", "Edit the task", housekeeping.edit_task_here),
        Action("", "Move the project to another workspace", housekeeping.move_project),
    ],
    "Terminals": [
        Action("t", "New tab", arranging.new_tab),
        Action("|", "Split to the right", arranging.split("-h")),
        Action("-", "Split below", arranging.split("-v")),
        Action("o", "Other pane", arranging.tmux("select-pane", part=".+")),
        Action("]", "Next tab (or 1-9)", arranging.tmux("select-window", part="+")),
        Action("[", "Previous tab", arranging.tmux("select-window", part="-")),
        Action(",", "Rename the tab", arranging.rename_tab),
        Action("=", "Even out the panes", arranging.tmux("select-layout", "-E")),
        Action("z", "Zoom the pane", arranging.tmux("resize-pane", "-Z")),
        Action("f", "Hide the sidebar", arranging.hide_sidebar),
        Action("b", "Scroll back", arranging.tmux("copy-mode", "-eu")),
        Action("w", "Close the pane", arranging.close_pane),
        Action("escape", "To the terminal", arranging.back),
    ],
    "Go": [
        Action("enter", "Open", actions.choose),
        Action("/", "Go to", go_to),
        Action("W", "Switch workspace", switch_workspace),
        Action("!", "What needs you", _page("notices")),
        Action("m", "Triage the morning", triage),
        Action("T", "Tasks", _page("tasks")),
        Action("M", "Members", _page("members")),
        Action("S", "Schedules", _page("schedules")),
        Action("P", "Proposals", _page("proposals")),
        Action(":", "Command palette", palette),
        Action("?", "Keys", show_keys),
        Action("q", "Quit; work goes on", quit_),
    ],
}
_RUNS = {each.key: each.run for group in GROUPS.values() for each in group if each.key}
_RUNS |= {digit: arranging.tmux("select-window", part=digit) for digit in "123456789"}
# F2 and F3 are what a click on the top bar sends. The full-width marks come from a Chinese input method.
_FIXED = {"f2": "W", "f3": "!", "ctrl+p": ":"}
_ALIASES = dict(zip("：？！｜、，。【】", ":?!|/,.[]", strict=True))


def find(bench: Bench, key: str, character: str | None) -> Run | None:
    name = character if character and character.isprintable() else key
    meant = {key_for(bench, usual): usual for usual in _RUNS} | _FIXED
    return _RUNS.get(meant.get(name) or meant.get(_ALIASES.get(name, name), ""))


def hints(bench: Bench, subject: Subject) -> list[Hint]:
    lead = [(key_label(bench.board.key), "for the sidebar, then")] if bench.keyboard.away else []
    return lead + [(key, label) for usual, label in _usual_hints(bench, subject) if (key := key_for(bench, usual))]


def _usual_hints(bench: Bench, subject: Subject) -> list[Hint]:
    if bench.keyboard.away:
        return [("t", "tab"), ("|", "split"), ("?", "keys")]
    new = [("a", starting.usual_member(bench) or "agent"), ("n", "task")]
    rest = [(":", "palette"), ("?", "keys")]
    if isinstance(subject, Agent):
        if subject.state == "question":
            return [("c", "answer"), ("enter", "log"), ("i", "info"), (".", "dismiss"), *rest]
        if subject.live or subject.path is None:
            return [("enter", "open"), ("s", "stop"), ("c", "tell"), ("v", "diff"), ("i", "info"), *new, *rest]
        return [("enter", "log"), ("c", "continue"), ("v", "diff"), ("r", "reopen"), ("i", "info"), *rest]
    if subject and subject.task_id:
        return [("enter", "open"), *new, ("v", "diff"), ("D", "deliver"), ("e", "edit"), ("x", "clean"), *rest]
    return [("enter", "open"), *new, ("/", "go to"), ("q", "quit"), *rest]
