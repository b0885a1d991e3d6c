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
from vivad.model.language import colon, marked, padded, retold, tr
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
    if (chosen := await bench.pick(tr("Workspace"), [*choices, (tr("All workspaces"), "", "")])) is not None:
        bench.enter(chosen)
        bench.sidebar.point_at_places()


async def go_to(bench: Bench, subject: Subject) -> None:
    board = bench.board
    choices: list[Option] = [(p.title, p.branch or p.path, p) for p in board.places]
    choices += [(colon(each.member, each.title), f"{retold(each.state)} {each.id}", each) for each in board.agents]
    await actions.choose(bench, await bench.pick(tr("Go to"), choices))


async def palette(bench: Bench, subject: Subject) -> None:
    choices = [
        (tr(each.title), key_name(key_for(bench, each.key)), each) for group in GROUPS.values() for each in group
    ]
    if action := await bench.pick(tr("Commands"), choices):
        await action.run(bench, subject)


async def pause_queue(bench: Bench, subject: Subject) -> None:
    await (bench.ask(RESUME) if bench.board.paused else bench.ask(PAUSE))


async def show_keys(bench: Bench, subject: Subject) -> None:
    first = tr("{key} moves between the terminals and the sidebar, where these work:", key=key_label(bench.board.key))
    columns = [[(tr(title), "", "bold"), *_entries(bench, group)] for title, group in GROUPS.items()]
    parts: list[str | tuple[str, str]] = [(f"{first}\n", DIM)]
    for row in range(max(map(len, columns))):
        parts.append("\n")
        for key, title, style in (column[row] if row < len(column) else ("", "", "") for column in columns):
            parts += [(f"{key:<3} ", style), padded(title, 21)] if title else [(padded(key, 25), style)]
    await bench.read(tr("Keys"), Content.assemble(*parts), wide=True)


async def quit_(bench: Bench, subject: Subject) -> None:
    bench.exit()


def key_for(bench: Bench, usual: str) -> str:
    """Nothing, if the owner has given that key to another action. The palette still has it."""
    own = bench.board.keys
    return own.get(usual, "" if usual in own.values() else usual)


def _entries(bench: Bench, group: list[Action]) -> list[tuple[str, str, str]]:
    return [(key_name(key), tr(each.title), f"bold {ACCENT}") for each in group if (key := key_for(bench, each.key))]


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
    marked("Work"): [
        Action("a", marked("Agent, new worktree"), starting.quick_agent),
        Action("A", marked("Agent, with options"), starting.new_agent),
        Action("n", marked("New task"), starting.new_task),
        Action("d", marked("Dispatch"), starting.dispatch),
        Action("c", marked("Continue or answer"), starting.continue_),
        Action("r", marked("Reopen the session"), starting.reopen),
        Action("s", marked("Stop"), actions.stop),
        Action("h", marked("Allow refused hosts"), actions.allow_hosts),
        Action("i", marked("Inspect the task"), actions.inspect),
        Action("l", marked("Show the log"), actions.show_log),
        Action("v", marked("Review the diff"), actions.review),
        Action("e", marked("Open in the editor"), actions.edit),
        Action("D", marked("Deliver"), finishing.deliver),
        Action("x", marked("Clean up"), finishing.clean),
        Action(".", marked("Dismiss the notice"), actions.dismiss),
        Action("", marked("Adopt this worktree"), existing.adopt),
        Action("", marked("Take up a pull request"), existing.take_pull),
        Action("", marked("New task on a branch or in a folder"), existing.task_on_branch),
        Action("", marked("Pause or resume the queue"), pause_queue),
        Action("", marked("Edit the task"), housekeeping.edit_task_here),
        Action("", marked("Move the project to another workspace"), housekeeping.move_project),
    ],
    marked("Terminals"): [
        Action("t", marked("New tab"), arranging.new_tab),
        Action("|", marked("Split to the right"), arranging.split("-h")),
        Action("-", marked("Split below"), arranging.split("-v")),
        Action("o", marked("Other pane"), arranging.tmux("select-pane", part=".+")),
        Action("]", marked("Next tab (or 1-9)"), arranging.tmux("select-window", part="+")),
        Action("[", marked("Previous tab"), arranging.tmux("select-window", part="-")),
        Action(",", marked("Rename the tab"), arranging.rename_tab),
        Action("=", marked("Even out the panes"), arranging.tmux("select-layout", "-E")),
        Action("z", marked("Zoom the pane"), arranging.tmux("resize-pane", "-Z")),
        Action("f", marked("Hide the sidebar"), arranging.hide_sidebar),
        Action("b", marked("Scroll back"), arranging.tmux("copy-mode", "-eu")),
        Action("w", marked("Close the pane"), arranging.close_pane),
        Action("escape", marked("To the terminal"), arranging.back),
    ],
    marked("Go"): [
        Action("enter", marked("Open"), actions.choose),
        Action("/", marked("Go to"), go_to),
        Action("W", marked("Switch workspace"), switch_workspace),
        Action("!", marked("What needs you"), _page("notices")),
        Action("m", marked("Triage the morning"), triage),
        Action("T", marked("Tasks"), _page("tasks")),
        Action("M", marked("Members"), _page("members")),
        Action("S", marked("Schedules"), _page("schedules")),
        Action("P", marked("Proposals"), _page("proposals")),
        Action(":", marked("Command palette"), palette),
        Action("?", marked("Keys"), show_keys),
        Action("q", marked("Quit; work goes on"), quit_),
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
    lead = [(key_label(bench.board.key), tr("for the sidebar, then"))] if bench.keyboard.away else []
    return lead + [(key, label) for usual, label in _usual_hints(bench, subject) if (key := key_for(bench, usual))]


def _usual_hints(bench: Bench, subject: Subject) -> list[Hint]:
    if bench.keyboard.away:
        return [("t", tr("tab")), ("|", tr("split")), ("?", tr("keys"))]
    new = [("a", starting.usual_member(bench) or tr("agent")), ("n", tr("task"))]
    rest = [(":", tr("palette")), ("?", tr("keys"))]
    if isinstance(subject, Agent):
        if subject.state == "question":
            return [("c", tr("answer")), ("enter", tr("log")), ("i", tr("info")), (".", tr("dismiss")), *rest]
        if subject.live or subject.path is None:
            return [
                ("enter", tr("open")),
                ("s", tr("stop")),
                ("c", tr("tell")),
                ("v", tr("diff")),
                ("i", tr("info")),
                *new,
                *rest,
            ]
        return [
            ("enter", tr("log")),
            ("c", tr("continue")),
            ("v", tr("diff")),
            ("r", tr("reopen")),
            ("i", tr("info")),
            *rest,
        ]
    if subject and subject.task_id:
        return [
            ("enter", tr("open")),
            *new,
            ("v", tr("diff")),
            ("D", tr("deliver")),
            ("e", tr("edit")),
            ("x", tr("clean")),
            *rest,
        ]
    return [("enter", tr("open")), *new, ("/", tr("go to")), ("q", tr("quit")), *rest]
