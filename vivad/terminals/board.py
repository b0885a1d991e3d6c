"""Builds the board, from the database and the daemon's memory alone."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from vivad.agents.members import Members
from vivad.git.owners_checkouts import linked_checkouts
from vivad.model.errors import VivaError
from vivad.model.execution import Execution
from vivad.model.keys import parse_keys
from vivad.model.language import english
from vivad.model.notice import NextStep, Notice
from vivad.model.record import stamp
from vivad.model.settings import PAUSED, SIDEBAR_KEYS, WORKBENCH_KEY
from vivad.model.task_result import State
from vivad.model.team import Member
from vivad.protocol.workbench import Agent, Board, Changes, Colleague, Place
from vivad.runs.queue import Queue
from vivad.runs.runs import Runs
from vivad.store.store import Store
from vivad.system.component import component
from vivad.terminals import queries
from vivad.terminals.board_feed import BoardFeed
from vivad.terminals.terminal_sessions import TerminalSessions
from vivad.worktrees.queries import adopted_tasks, projects, workspaces
from vivad.worktrees.results import result_of

WORKTREES, NOTICES, QUEUED, RECENT = 1000, 100, 50, 20  # the most that are shown
_ORDER = {"needs": 0, english("idle"): 1, "running": 2, english("queued"): 3, "success": 4, "ended": 4}


@component
class BoardBuilder:
    store: Store
    board_feed: BoardFeed
    members: Members
    queue: Queue
    runs: Runs
    terminals: TerminalSessions

    def __post_init__(self) -> None:
        self._states: dict[str, tuple[str, State]] = {}  # by worktree, each for as long as its task has no news

    def build(self) -> Board:
        store, spaces = self.store, workspaces(self.store)
        bells = self._bells()
        notices = bells + self.store.notices.first(NOTICES)
        agents = sorted(self._agents({notice.id: notice for notice in notices}), key=lambda each: _ORDER[each.standing])
        return Board(
            version=self.board_feed.version,
            key=self.store.settings[WORKBENCH_KEY],
            keys=parse_keys(self.store.settings[SIDEBAR_KEYS]),
            choices=queries.choices(store),
            workspaces={each.id: each.name for each in spaces},
            workspace=next((each.id for each in spaces if each.current), ""),
            members=list(self._colleagues()),
            places=self._places(),
            agents=agents,
            notices=notices,
            running=queries.count(store, "running"),
            queued=len(self.queue),
            needs=queries.count(store, "attention") + len(bells),
            paused=self.store.settings[PAUSED],
        )

    def _bells(self) -> list[Notice]:
        """An interactive agent calls by ringing its terminal's bell. Looking at its tab answers that."""
        live, step = self.runs.live, NextStep(advice=english("Open its terminal."))
        return [
            Notice(
                id=id,
                kind="bell",
                text=english("An agent is waiting."),
                action=step,
                task_id=live[id].execution.task_id,
                at=stamp(),
            )
            for id in sorted(self.terminals.latest.ringing & live.keys())
        ]

    def _colleagues(self) -> Iterator[Colleague]:
        for member in self.store.team():
            writes = interactive = False
            with suppress(VivaError):  # a dispatch to it will say what is wrong
                assignee = self.members.resolve(member)
                writes, interactive = "write" in assignee.role.allowed_modes, assignee.worker.interactive is not None
            yield Colleague(member.name, f"{member.role}, {member.engine}", writes, interactive)

    def _places(self) -> list[Place]:
        """Each project's repositories with their worktrees, and then any other folder that has terminals."""
        groups: dict[tuple[str | None, str | None], list[Place]] = defaultdict(list)
        for row in queries.worktree_rows(self.store, WORKTREES):
            worktree = self._worktree(row)
            groups[worktree.project_id, worktree.repository].append(worktree)
        places, adopted = [], adopted_tasks(self.store)
        for project in projects(self.store):
            for path in project.repositories:
                head = replace(_repository(path), workspace_id=project.workspace_id, project_id=project.id)
                places += [replace(head, project=project.name), *groups.pop((project.id, path), [])]
                for each in linked_checkouts(Path(path)):
                    task = adopted.get(str(each.path))
                    own = replace(head, kind="worktree", path=str(each.path), title=each.path.name, branch=each.branch)
                    places.append(replace(own, task_id=task.id if task else None))
        for first, *rest in groups.values():  # of repositories that have left their project
            head = _repository(first.repository or "")
            places += [replace(head, workspace_id=first.workspace_id, project_id=first.project_id), first, *rest]
        tabs = queries.tab_counts(self.store)
        others = sorted(tabs.keys() - {place.path for place in places})
        places += [Place(kind="folder", path=path, title=os.path.basename(path) or path) for path in others]
        for place in places:
            place.tabs = tabs.get(place.path, 0)
        return places

    def _worktree(self, row: tuple[Any, ...]) -> Place:
        id, path, repository, branch, variant, task_id, title, status, workspace, project, counts = row[:-3]
        check, version, latest = row[-3:]
        if self._states.get(id, ("",))[0] != version:
            self._states[id] = version, result_of(self.store, task_id, variant).state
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
            state=self._states[id][1],
            execution_id=latest,
        )

    def _agents(self, notices: dict[str, Notice]) -> Iterator[Agent]:
        store, queue = self.store, self.queue
        names = {each.id: each.name for each in store[Member].all()}
        noticed = queries.executions(store, [*notices])
        recent = self.runs.recent(RECENT)
        live = [run.execution for run in reversed(self.runs.live.values())]
        for execution in {each.id: self.runs.current(each) for each in (*live, *recent, *noticed)}.values():
            title = store.task_title(execution.task_id)
            yield self._agent(execution, names[execution.member_id], title, notices.get(execution.id))
        for dispatch in queue.first(QUEUED):
            yield Agent(
                id=dispatch.id,
                task_id=dispatch.task_id,
                member=names[dispatch.member_id],
                title=store.task_title(dispatch.task_id),
                standing="queued",
                state=english("queued"),
                note=queue.why(dispatch),
                since=dispatch.queued_at,
                workspace_id=queries.task_workspace(store, dispatch.task_id),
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
            state = {"question": "question", "bell": english("rang the bell")}.get(notice.kind, agent.state)
            return replace(agent, standing="needs", state=state, note=notice.text.removeprefix(f"{execution.verdict}."))
        if agent.interactive and execution.status == "running" and execution.id in self.terminals.latest.idle:
            return replace(agent, standing="idle", state=english("idle"))
        return agent


def _repository(path: str) -> Place:
    return Place(kind="repository", path=path, title=os.path.basename(path), repository=path)


def _state(execution: Execution) -> str:
    if execution.phase == "checking":
        return english("checking")
    if execution.status == "running":
        return english("in a terminal") if execution.options.interactive else "running"
    cause = execution.failure_reason or next(iter(execution.attention), None)
    return english("done") if execution.success else (cause or execution.status).replace("_", " ")
