"""Builds the board, from the database and the daemon's memory alone."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from vivad.agents.members import Members
from vivad.model.errors import VivaError
from vivad.model.execution import Execution
from vivad.model.notice import NextStep, Notice
from vivad.model.places import Project, Workspace
from vivad.model.record import stamp
from vivad.model.settings import PAUSED, WORKBENCH_KEY
from vivad.model.team import Member
from vivad.model.workbench import Agent, Board, Changes, Colleague, Place
from vivad.runs.queue import Queue
from vivad.runs.runs import Runs
from vivad.store.store import Store
from vivad.system.component import component
from vivad.terminals.board_feed import BoardFeed
from vivad.terminals.terminal_sessions import TerminalSessions

WORKTREES, NOTICES, QUEUED, RECENT = 1000, 100, 50, 20  # the most that are shown
_ORDER = {"needs": 0, "idle": 1, "running": 2, "queued": 3, "success": 4, "ended": 4}
_WORKTREES = """
SELECT w.id, w.path, w.repository, w.branch, w.variant, w.task_id, t.title, t.status, t.workspace_id, t.project_id,
    (SELECT json_extract(value, '$.insertions', '$.deletions', '$.uncommitted_total') FROM json_each(t.outputs)
        WHERE json_extract(value, '$.worktree') = w.path),
    (SELECT (SELECT result = 'passed' FROM checks WHERE execution_id = executions.id) FROM executions
        WHERE task_id = w.task_id AND writes = w.task_id || '/' || coalesce(w.variant, '') ORDER BY rowid DESC LIMIT 1),
    (SELECT id FROM executions WHERE task_id = w.task_id
        AND (w.variant IS NULL OR json_extract(work_location, '$.branch') = w.branch) ORDER BY rowid DESC LIMIT 1)
FROM worktrees AS w INDEXED BY worktrees_live JOIN tasks AS t ON t.id = w.task_id
WHERE w.removed_at IS NULL ORDER BY w.rowid DESC LIMIT ?"""


@component
class BoardBuilder:
    store: Store
    board_feed: BoardFeed
    members: Members
    queue: Queue
    runs: Runs
    terminals: TerminalSessions

    def build(self) -> Board:
        store, workspaces = self.store, self.store[Workspace].where("1 ORDER BY name")
        bells = self._bells()
        notices = bells + self.store.notices.first(NOTICES)
        agents = sorted(self._agents({notice.id: notice for notice in notices}), key=lambda each: _ORDER[each.standing])
        return Board(
            version=self.board_feed.version,
            key=self.store.settings[WORKBENCH_KEY],
            choices=self.choices(),
            workspaces={each.id: each.name for each in workspaces},
            workspace=next((each.id for each in workspaces if each.current), ""),
            members=list(self._colleagues()),
            places=self._places(),
            agents=agents,
            notices=notices,
            running=store.value("SELECT n FROM counts WHERE id = 'running'"),
            queued=len(self.queue),
            needs=store.value("SELECT n FROM counts WHERE id = 'attention'") + len(bells),
            paused=self.store.settings[PAUSED],
        )

    def choices(self) -> dict[str, str]:
        return dict(self.store.execute("SELECT * FROM workbench_choices").fetchall())

    def _bells(self) -> list[Notice]:
        """An interactive agent calls by ringing its terminal's bell. Looking at its tab answers that."""
        live, step = self.runs.live, NextStep(advice="Open its terminal.")
        return [
            Notice(
                id=id,
                kind="bell",
                text="An agent is waiting.",
                action=step,
                task_id=live[id].execution.task_id,
                at=stamp(),
            )
            for id in sorted(self.terminals.latest.ringing & live.keys())
        ]

    def _colleagues(self) -> Iterator[Colleague]:
        for member in self.store[Member].where("1 ORDER BY rowid"):
            writes = interactive = False
            with suppress(VivaError):  # a dispatch to it will say what is wrong
                assignee = self.members.resolve(member)
                writes, interactive = "write" in assignee.role.allowed_modes, assignee.worker.interactive is not None
            yield Colleague(member.name, f"{member.role}, {member.engine}", writes, interactive)

    def _places(self) -> list[Place]:
        """Each project's repositories with their worktrees, and then any other folder that has terminals."""
        groups: dict[tuple[str | None, str | None], list[Place]] = defaultdict(list)
        for row in self.store.execute(_WORKTREES, WORKTREES):
            worktree = self._worktree(row)
            groups[worktree.project_id, worktree.repository].append(worktree)
        places = []
        for project in self.store[Project].where("1 ORDER BY name"):
            for path in project.repositories:
                head = replace(_repository(path), workspace_id=project.workspace_id, project_id=project.id)
                places += [replace(head, project=project.name), *groups.pop((project.id, path), [])]
        for first, *rest in groups.values():  # of repositories that have left their project
            head = _repository(first.repository or "")
            places += [replace(head, workspace_id=first.workspace_id, project_id=first.project_id), first, *rest]
        tabs = dict(self.store.execute("SELECT path, json_array_length(tabs) FROM desks").fetchall())
        others = sorted(tabs.keys() - {place.path for place in places})
        places += [Place(kind="folder", path=path, title=os.path.basename(path) or path) for path in others]
        for place in places:
            place.tabs = tabs.get(place.path, 0)
        return places

    def _worktree(self, row: tuple[Any, ...]) -> Place:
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
            changes=self.board_feed.changes.get(path) or (Changes(*msgspec.json.decode(counts)) if counts else None),
            check=None if check is None else bool(check),
            execution_id=latest,
        )

    def _agents(self, notices: dict[str, Notice]) -> Iterator[Agent]:
        store, queue = self.store, self.queue
        names = dict(store.execute("SELECT id, name FROM members").fetchall())
        task = "SELECT title, workspace_id FROM tasks WHERE id = ?"
        noticed = store[Execution].where(
            "id IN (SELECT value FROM json_each(?))", msgspec.json.encode([*notices]).decode()
        )
        recent = self.runs.recent(RECENT)
        live = [run.execution for run in reversed(self.runs.live.values())]
        for execution in {each.id: self.runs.current(each) for each in (*live, *recent, *noticed)}.values():
            title = store.value(task, execution.task_id)
            yield self._agent(execution, names[execution.member_id], title, notices.get(execution.id))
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

    def _agent(self, execution: Execution, member: str, title: str, notice: Notice | None) -> Agent:
        run = self.runs.live.get(execution.id)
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
        if agent.interactive and execution.status == "running" and execution.id in self.terminals.latest.idle:
            return replace(agent, standing="idle", state="idle")
        return agent


def _repository(path: str) -> Place:
    return Place(kind="repository", path=path, title=os.path.basename(path), repository=path)


def _state(execution: Execution) -> str:
    if execution.phase == "checking":
        return "checking"
    if execution.status == "running":
        return "in a terminal" if execution.options.interactive else "running"
    cause = execution.failure_reason or next(iter(execution.attention), None)
    return "done" if execution.success else (cause or execution.status).replace("_", " ")
