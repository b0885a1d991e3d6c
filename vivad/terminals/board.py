"""Builds the board, from the database and the daemon's memory alone."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from vivad.agents.members import crew_of
from vivad.model.errors import VivaError
from vivad.model.execution import CHECK_PENDING, Execution, Notice
from vivad.model.places import Project, Workspace
from vivad.model.record import stamp
from vivad.model.team import Member
from vivad.model.workbench import Agent, Board, Changes, Colleague, Place
from vivad.runs.queue import PAUSED, Queue
from vivad.runs.runs import Runs
from vivad.store.settings import Setting
from vivad.terminals.board_feed import BoardFeed
from vivad.terminals.terminal_sessions import TerminalSessions
from vivad.viva import Viva

KEY = Setting(
    "workbench_key",
    Annotated[str, Meta(pattern=r"^(C-([a-gk-ln-z\]^_\\]|Space)|M-[a-z0-9]|F([4-9]|1[0-2]))$")],
    "C-]",
    "The key between the workbench's sidebar and its terminals, as tmux spells it: C-], C-q, M-a or F12.",
)
WORKTREES, NOTICES, QUEUED, RECENT = 1000, 100, 50, 20  # the most that are shown
_ORDER = {"needs": 0, "idle": 1, "running": 2, "queued": 3, "success": 4, "ended": 4}
_WORKTREES = """
SELECT w.id, w.path, w.repository, w.branch, w.variant, w.task_id, t.title, t.status, t.workspace_id, t.project_id,
    (SELECT json_extract(value, '$.insertions', '$.deletions', '$.uncommitted_total') FROM json_each(t.outputs)
        WHERE json_extract(value, '$.worktree') = w.path),
    (SELECT json_extract("check", '$.passed') FROM executions WHERE task_id = w.task_id
        AND writes = w.task_id || '/' || coalesce(w.variant, '') ORDER BY rowid DESC LIMIT 1),
    (SELECT id FROM executions WHERE task_id = w.task_id
        AND (w.variant IS NULL OR json_extract(work_location, '$.branch') = w.branch) ORDER BY rowid DESC LIMIT 1)
FROM worktrees AS w INDEXED BY worktrees_live JOIN tasks AS t ON t.id = w.task_id
WHERE w.removed_at IS NULL ORDER BY w.rowid DESC LIMIT ?"""


def build_board(viva: Viva) -> Board:
    store, workspaces = viva.store, viva.store[Workspace].where("1 ORDER BY name")
    bells = _bells(viva)
    notices = bells + viva.notices.first(NOTICES)
    agents = sorted(_agents(viva, {notice.id: notice for notice in notices}), key=lambda each: _ORDER[each.standing])
    return Board(
        version=viva[BoardFeed].version,
        key=viva.settings[KEY],
        choices=choices(viva),
        workspaces={each.id: each.name for each in workspaces},
        workspace=next((each.id for each in workspaces if each.current), ""),
        members=list(_colleagues(viva)),
        places=_places(viva),
        agents=agents,
        notices=notices,
        running=store.value("SELECT n FROM counts WHERE id = 'running'"),
        queued=len(viva[Queue]),
        needs=store.value("SELECT n FROM counts WHERE id = 'attention'") + len(bells),
        paused=viva.settings[PAUSED],
    )


def choices(viva: Viva) -> dict[str, str]:
    return dict(viva.store.execute("SELECT * FROM workbench_choices").fetchall())


def _bells(viva: Viva) -> list[Notice]:
    """An interactive agent calls by ringing its terminal's bell. Looking at its tab answers that."""
    live, hint = viva[Runs].live, "Open its terminal."
    return [
        Notice(
            id=id, kind="bell", text="An agent is waiting.", hint=hint, task_id=live[id].execution.task_id, at=stamp()
        )
        for id in sorted(viva[TerminalSessions].latest.ringing & live.keys())
    ]


def _colleagues(viva: Viva) -> Iterator[Colleague]:
    for member in viva.store[Member].where("1 ORDER BY rowid"):
        writes = interactive = False
        with suppress(VivaError):  # a dispatch to it will say what is wrong
            assignee = crew_of(viva, member)
            writes, interactive = "write" in assignee.role.allowed_modes, assignee.worker.interactive is not None
        yield Colleague(member.name, f"{member.role}, {member.engine}", writes, interactive)


def _places(viva: Viva) -> list[Place]:
    """Each project's repositories with their worktrees, and then any other folder that has terminals."""
    groups: dict[tuple[str | None, str | None], list[Place]] = defaultdict(list)
    for row in viva.store.execute(_WORKTREES, WORKTREES):
        worktree = _worktree(viva, row)
        groups[worktree.project_id, worktree.repository].append(worktree)
    places = []
    for project in viva.store[Project].where("1 ORDER BY name"):
        for path in project.repositories:
            head = replace(_repository(path), workspace_id=project.workspace_id, project_id=project.id)
            places += [replace(head, project=project.name), *groups.pop((project.id, path), [])]
    for first, *rest in groups.values():  # of repositories that have left their project
        head = _repository(first.repository or "")
        places += [replace(head, workspace_id=first.workspace_id, project_id=first.project_id), first, *rest]
    tabs = dict(viva.store.execute("SELECT path, json_array_length(tabs) FROM desks").fetchall())
    others = sorted(tabs.keys() - {place.path for place in places})
    places += [Place(kind="folder", path=path, title=os.path.basename(path) or path) for path in others]
    for place in places:
        place.tabs = tabs.get(place.path, 0)
    return places


def _repository(path: str) -> Place:
    return Place(kind="repository", path=path, title=os.path.basename(path), repository=path)


def _worktree(viva: Viva, row: tuple[Any, ...]) -> Place:
    id, path, repository, branch, variant, task_id, title, status, workspace, project, counts, check, latest = row
    return Place(
        kind="worktree",
        id=id,
        path=path,
        title=title,
        workspace_id=workspace,
        project_id=project,
        repository=repository,
        task_id=task_id,
        variant=variant,
        closed=status == "closed",
        branch=branch,
        changes=viva[BoardFeed].changes.get(path) or (Changes(*msgspec.json.decode(counts)) if counts else None),
        check=None if check is None else bool(check),
        execution_id=latest,
    )


def _agents(viva: Viva, notices: dict[str, Notice]) -> Iterator[Agent]:
    store, queue = viva.store, viva[Queue]
    names = dict(store.execute("SELECT id, name FROM members").fetchall())
    task = "SELECT title, workspace_id FROM tasks WHERE id = ?"
    noticed = store[Execution].where("id IN (SELECT value FROM json_each(?))", msgspec.json.encode([*notices]).decode())
    recent = viva[Runs].recent(RECENT)
    live = [run.execution for run in reversed(viva[Runs].live.values())]
    for execution in {each.id: viva[Runs].current(each) for each in (*live, *recent, *noticed)}.values():
        title = store.value(task, execution.task_id)
        yield _agent(viva, execution, names[execution.member_id], title, notices.get(execution.id))
    for dispatch in queue.first(QUEUED):
        title, workspace_id = store.execute(task, dispatch.task_id).fetchone()
        yield Agent(
            id=dispatch.id,
            task_id=dispatch.task_id,
            member=names[dispatch.member_id],
            title=title,
            standing="queued",
            state="queued",
            note=queue.why(dispatch),
            since=dispatch.queued_at,
            workspace_id=workspace_id,
        )


def _agent(viva: Viva, execution: Execution, member: str, title: str, notice: Notice | None) -> Agent:
    run = viva[Runs].live.get(execution.id)
    agent = Agent(
        id=execution.id,
        task_id=execution.task_id,
        member=member,
        title=title,
        standing="running" if run else "success" if execution.success else "ended",
        state=_state(execution),
        since=execution.started_at if run else execution.finished_at or execution.started_at,
        cost_usd=run.cost_usd if run else execution.cost_usd,
        workspace_id=execution.workspace_id,
        path=execution.work_location.path,
        live=run is not None,
        interactive=execution.options.interactive,
    )
    if notice:
        state = {"question": "question", "bell": "rang the bell"}.get(notice.kind, agent.state)
        return replace(agent, standing="needs", state=state, note=notice.text.removeprefix(f"{execution.verdict}."))
    if agent.interactive and execution.status == "running" and execution.id in viva[TerminalSessions].latest.idle:
        return replace(agent, standing="idle", state="idle")
    return agent


def _state(execution: Execution) -> str:
    if CHECK_PENDING in execution.attention:
        return "checking"
    if execution.status == "running":
        return "in a terminal" if execution.options.interactive else "running"
    cause = execution.failure_reason or next(iter(execution.attention), None)
    return "done" if execution.success else (cause or execution.status).replace("_", " ")
