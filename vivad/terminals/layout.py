"""A folder's tabs and panes as data: read from tmux, and built again in a new server."""

import os
import time
from typing import ClassVar

from msgspec import Struct

from vivad.model.record import Record
from vivad.protocol.tmux import Command, Tmux, literal, session_name, target

SILENCE_SECONDS = 5  # a CLI at work keeps a spinner turning


class Pane(Struct):
    cwd: str  # empty for an agent or a view, whose shell starts in the session's own folder
    active: bool


class Tab(Struct):
    name: str | None  # only one that the owner gave
    layout: str
    active: bool
    zoomed: bool
    panes: list[Pane]


class Layout(Record, kw_only=True):
    """The terminals of one folder. Its id is the name of their tmux session."""

    table: ClassVar[str] = "desks"

    path: str
    server: str | None = None  # the tmux server in which it was last seen
    tabs: list[Tab] = []


class Survey(Struct):
    server: str
    tabs: dict[str, list[Tab]] = {}  # by session
    watched: set[str] = set()  # the sessions that a workbench shows
    idle: set[str] = set()  # the executions whose tab is silent, and out of sight
    busy: set[str] = set()  # the others out of sight
    ringing: set[str] = set()  # the executions that rang the bell in a tab that nobody has looked at since


_FIELDS = """session_name session_attached window_id ?@named,#{window_name}, window_layout window_active
    window_zoomed_flag window_bell_flag window_activity @shows pane_active ?@shows,,#{pane_current_path}""".split()  # noqa: SIM905


def survey(tmux: Tmux) -> Survey | None:
    """None if the server is gone, or going: that says nothing of what the owner wants to keep."""
    listing = tmux.attempt(
        ["display-message", "-p", "#{pid}-#{start_time}"],
        ["list-panes", "-a", "-F", "\t".join(f"#{{{field}}}" for field in _FIELDS)],
    )
    if not listing:
        return None
    server, *lines = listing.split("\n")
    found, tabs = Survey(server), dict[str, Tab]()
    for row in (line.split("\t") for line in lines):
        if len(row) < len(_FIELDS):  # the rest of a folder's name, after a line break
            continue
        session, attached, window, name, layout, current, zoomed, bell, activity, shows, active, cwd, *_ = row
        if window not in tabs:
            tabs[window] = Tab(name or None, layout, current == "1", zoomed == "1", [])
            found.tabs.setdefault(session, []).append(tabs[window])
        tabs[window].panes.append(Pane(cwd, active == "1"))
        found.watched.update([session] if attached != "0" else [])
        if shows and bell == "1":
            found.ringing.add(shows)
        if shows and "0" in (attached, current):
            (found.idle if time.time() - int(activity) > SILENCE_SECONDS else found.busy).add(shows)
    return found


def silent_runs(tmux: Tmux) -> set[str]:
    """The executions whose tab is silent now, in sight or not."""
    listing = tmux.attempt(["list-panes", "-a", "-F", "#{window_activity} #{@shows}"]) or ""
    rows = (line.partition(" ") for line in listing.splitlines())
    return {
        shows for activity, _, shows in rows if activity.isdigit() and time.time() - int(activity) > SILENCE_SECONDS
    }


def new_session(path: str) -> list[str]:
    return ["new-session", "-d", "-s", session_name(path), "-c", literal(path)]


def restore(tmux: Tmux, session: Layout, first: list[Command]) -> None:
    """Every pane comes back as a fresh shell. `first` runs before any of them starts."""
    here = target(session.path)
    tmux.run(*first, new_session(session.path))
    if not session.tabs:
        return
    for tab in session.tabs:
        tmux.attempt(*_tab(tab, here, session.path))
    current = next((number for number, tab in enumerate(session.tabs, 1) if tab.active), 1)
    tmux.attempt(["kill-window", "-t", f"{here}1"], ["select-window", "-t", f"{here}{current}"])


def _tab(tab: Tab, here: str, fallback: str) -> list[Command]:
    head, *rest = (literal(pane.cwd if os.path.isdir(pane.cwd) else fallback) for pane in tab.panes)
    commands: list[Command] = [["new-window", "-t", here, "-c", head]]
    for cwd in rest:  # tiling keeps room for the next split
        commands += [["split-window", "-t", here, "-c", cwd], ["select-layout", "-t", here, "tiled"]]
    active = next((number for number, pane in enumerate(tab.panes) if pane.active), 0)
    commands += [["select-layout", "-t", here, tab.layout], ["select-pane", "-t", f"{here}.{active}"]]
    if tab.zoomed:
        commands.append(["resize-pane", "-Z", "-t", here])
    if tab.name:
        name = literal(tab.name.replace("\\\\", "\\"))  # tmux doubles a backslash each time that it takes a name
        commands += [["rename-window", "-t", here, "--", name], ["set-option", "-w", "-t", here, "@named", "1"]]
    return commands
