"""The sidebar: worktrees above, agents below, and the keys that apply."""

from collections import Counter
from functools import partial

from textual.app import ComposeResult
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Static

from vivactl.text import cell
from vivactl.workbench import keys, lines
from vivactl.workbench.actions import Subject
from vivactl.workbench.bench import Bench
from vivactl.workbench.hints import Hints
from vivactl.workbench.rows import Row, Rows
from vivad.model.language import marked, spoken, tr
from vivad.protocol.workbench import Agent, Place

ROOMY = 32  # from this many lines on, a row has two


class Sidebar(Widget):
    def __init__(self, bench: Bench) -> None:
        super().__init__()
        self.bench = bench
        self._roomy, self._language = False, ""
        self._places = Rows(marked("None in this workspace."), id="places")
        self._agents = Rows(marked("None yet. Press a or n."), id="agents")
        self._current = self._places
        self._folded: set[str] = set()
        self._said = Content()
        self._about, self._hints = Static(id="about"), Hints(lambda key: self.press(key, key))

    def compose(self) -> ComposeResult:
        self._follow_language()
        yield from (self._places, self._agents, self._about, self._hints)

    def on_mount(self) -> None:
        self.set_interval(60, self._agents.refresh)  # their ages

    def on_resize(self) -> None:
        if self._roomy != (self.app.size.height >= ROOMY):
            self.draw()

    @property
    def subject(self) -> Subject:
        found: Subject = self._current.value
        return found

    def _follow_language(self) -> None:
        if self._language != spoken():
            self._language = spoken()
            for rows, title in ((self._places, tr("Worktrees")), (self._agents, tr("Agents"))):
                rows.border_title = title
                rows.refresh()

    def draw(self) -> None:
        self._follow_language()
        roomy = self._roomy = self.app.size.height >= ROOMY
        self._places.fill(self._place_rows(roomy))
        agents = self.bench.board.agents
        self._agents.fill([Row(each.id, each, partial(lines.agent_lines, each, roomy), 1 + roomy) for each in agents])
        self._describe()

    def seek_place(self, path: str) -> None:
        if (place := self.bench.place(path)) and place.kind == "worktree" and _group(place) in self._folded:
            self._folded.remove(_group(place))
            self.draw()
        here = self._places.value
        if not here or here.path != path:
            self._places.seek(_key(place) if place else None)

    def point_at_places(self) -> None:
        self._switch(self._places)

    def press(self, key: str, character: str | None) -> None:
        rows, other = self._current, self._agents if self._current is self._places else self._places
        down, up = key in ("down", "j") and rows is self._places, key in ("up", "k") and rows is self._agents
        if key in ("tab", "shift+tab"):
            other.come_into_sight()
            self._switch(other)
        elif other.rows and ((down and rows.index >= len(rows.rows) - 1) or (up and rows.index == 0)):
            other.go(0 if down else len(other.rows))
            self._switch(other)
        elif key in ("left", "right") and isinstance(place := self.subject, Place) and place.repository:
            (self._folded.add if key == "left" else self._folded.discard)(_group(place))
            self._places.seek(_group(place) if key == "left" else None)
            self.draw()
        elif not rows.step(key) and (run := keys.find(self.bench, key, character)):
            self.bench.perform(run(self.bench, self.subject))

    def on_rows_moved(self) -> None:
        self._describe()

    def on_rows_clicked(self, click: Rows.Clicked) -> None:
        self._switch(click.rows)
        self.press("enter", None)

    def _switch(self, rows: Rows) -> None:
        self._current = rows
        self._describe()

    def _describe(self) -> None:
        for rows in (self._places, self._agents):
            rows.light(None if rows is not self._current else not self.bench.keyboard.away)
        spans = [(cell(text) + " ", style) for text, style in lines.about(self.subject) if text]
        if not (about := Content.assemble(*spans)).is_same(self._said):
            self._said = about
            self._about.update(about, layout=False)
        self._hints.show(keys.hints(self.bench, self.subject))

    def _place_rows(self, roomy: bool) -> list[Row]:
        bench = self.bench
        places = [
            each for each in bench.board.places if each.workspace_id in (None, bench.workspace or each.workspace_id)
        ]
        agents: dict[str | None, Agent] = {agent.path: agent for agent in reversed(bench.board.agents)}
        counts = Counter(_group(place) for place in places if place.kind == "worktree")
        rows = []
        for place in places:
            shown, folded = place.path == bench.shown, _group(place) in self._folded
            if place.kind != "worktree":
                draw = partial(lines.repository_lines, place, shown, folded, counts[_group(place)])
                rows.append(Row(_key(place), place, draw))
            elif not folded:
                draw = partial(lines.worktree_lines, place, shown, agents.get(place.path), roomy)
                rows.append(Row(_key(place), place, draw, 1 + roomy))
        return rows


def _key(place: Place) -> str:
    """A repository is listed once for each of its projects."""
    return f"{place.project_id} {place.path}"


def _group(place: Place) -> str:
    return f"{place.project_id} {place.repository}"
