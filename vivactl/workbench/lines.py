"""How the board reads: the rows of the sidebar, and the top bar."""

from datetime import UTC, datetime
from pathlib import Path

from vivactl.overview import workload
from vivactl.text import cell, fit
from vivactl.workbench.colours import ACCENT, BAD, DIM, GOOD, WARN
from vivactl.workbench.rows import Line, Span
from vivad.model.language import notice_text, retold, tr, trn
from vivad.model.wording import dollars
from vivad.protocol.workbench import Agent, Board, Place

_MARKS = {
    "needs": ("!", WARN),
    "idle": ("●", WARN),
    "running": ("●", ACCENT),
    "queued": ("○", DIM),
    "success": ("✓", GOOD),
}


def mark(agent: Agent) -> Span:
    if agent.standing == "needs" and agent.state != "question":
        return "!", WARN if agent.live else BAD
    return ("?", WARN) if agent.standing == "needs" else _MARKS.get(agent.standing, ("·", DIM))


def repository_lines(place: Place, shown: bool, folded: bool, worktrees: int) -> list[Line]:
    arrow = " " if not worktrees else "▸" if folded else "▾"
    project = f" {place.project}" if place.project not in (None, place.title) else ""
    left = [_bar(shown), (f"{arrow} ", DIM), (place.title, f"bold {ACCENT}"), (project, DIM)]
    return [(left, [(f"{worktrees} " if folded and worktrees else "", DIM), *_tabs(place)])]


def worktree_lines(place: Place, shown: bool, agent: Agent | None, roomy: bool) -> list[Line]:
    busy = mark(agent) if agent and agent.standing in ("needs", "idle", "running") else (" ", "")
    title = f"{place.variant}: {place.title}" if place.variant else place.title
    head = [_bar(shown), busy, (f" {title}", DIM if place.closed else "")]
    check = {"failed": ("✗ ", BAD), "held": ("! ", BAD)}.get(place.state or "", ("✓ " * bool(place.check), GOOD))
    if not roomy:
        return [(head, [*changes(place), check])]
    return [(head, _tabs(place)), ([_bar(shown), (f"  {place.branch or place.path}", DIM)], [*changes(place), check])]


def agent_lines(agent: Agent, roomy: bool) -> list[Line]:
    glyph, colour = mark(agent)
    head = [(f" {glyph} ", colour), (agent.member, "bold")]
    cost = f" {dollars(agent.cost_usd)}" if agent.cost_usd else ""
    aside = [(f"{age(agent.since)}{cost} ", DIM)]
    if not roomy:  # The title needs the room. The cost is told below the lists.
        return [([head[0], (fit(agent.member, 10), "bold"), (f" {agent.title}", "")], [(f"{age(agent.since)} ", DIM)])]
    return [([*head, (f" {retold(agent.state)}", colour)], aside), ([(f"   {agent.title}", "")], [])]


def changes(place: Place) -> list[Span]:
    if not (found := place.changes):
        return []
    counts = (("+", found.insertions, GOOD), ("-", found.deletions, BAD), ("*", found.uncommitted, WARN))
    return [(f"{sign}{n if n < 10_000 else f'{n // 1000}k'} ", colour) for sign, n, colour in counts if n]


def about(subject: Place | Agent | None) -> list[Span]:
    """What a row has no room for."""
    if isinstance(subject, Agent):
        cost = dollars(subject.cost_usd) if subject.cost_usd else ""
        note = notice_text(subject.state, subject.note) if subject.note else subject.title
        return [(retold(subject.state), mark(subject)[1]), (cost or "", DIM), (f" {note}", DIM)]
    if subject and subject.branch:
        return [(subject.branch, ACCENT), (f" {subject.title}", DIM)]
    if subject and subject.repository:
        return [(subject.path.replace(f"{Path.home()}/", "~/", 1), DIM)]
    return [(tr("No repository. Add one with vivactl init in its folder."), DIM)] if subject else []


def age(moment: str) -> str:
    minutes = int((datetime.now(UTC) - datetime.fromisoformat(moment)).total_seconds() // 60)
    hours = minutes // 60
    if hours:
        return tr("{days}d", days=hours // 24) if hours >= 48 else tr("{hours}h", hours=hours)
    return tr("{minutes}m", minutes=minutes) if minutes > 0 else tr("now")


def top_bar(board: Board, workspace: str, connected: bool) -> tuple[str, ...]:
    """The workspace, the counts, how much needs the owner, and the first of that."""
    left = f"#[bg=colour75,fg=colour234,bold] {_unstyled(workspace, 20)} ▾ #[default]"
    if not connected:
        said = tr("The daemon is not running: vivactl daemon start")
        return left, "", f"#[bg=colour210,fg=colour234,bold] {said} ", ""
    worktrees = sum(place.kind == "worktree" for place in board.places)
    counts = [*workload(board.running, board.queued, board.paused), trn("{n:,} worktree", "{n:,} worktrees", worktrees)]
    middle = "  " + "#[fg=colour242] · #[default]".join(counts)
    if not board.needs:
        return left, middle, "#[fg=colour246]" + tr("nothing needs you") + " ", ""
    needs = trn("{n} needs you", "{n} need you", board.needs)
    first = "".join(f"{_unstyled(notice_text(each.kind, each.text), 48)} " for each in board.notices[:1])
    return left, middle, f"#[bg=colour221,fg=colour234,bold] {needs} #[nobold]", first


def _unstyled(text: str, room: int) -> str:
    return fit(cell(text), room).replace("#", "##")


def _bar(shown: bool) -> Span:
    return "▌" if shown else " ", ACCENT


def _tabs(place: Place) -> list[Span]:
    return [(trn("{n:,} tab", "{n:,} tabs", place.tabs) + " ", DIM)] if place.tabs else []
