"""What changes on the board without an event in the journal: tabs, live costs, and the state of worktrees."""

import asyncio
import time
from collections.abc import Iterable
from contextlib import suppress

from vivad.agents.outcome import Outcome
from vivad.git.evidence import diffstat, own_commits, result_of
from vivad.git.inspection import inspect
from vivad.git.own_objects import own_objects
from vivad.model.errors import VivaError
from vivad.model.execution import Execution
from vivad.model.places import Worktree
from vivad.protocol.workbench import Changes
from vivad.runs.run import Run
from vivad.runs.runs import Runs
from vivad.store.store import Store
from vivad.system.background import Background
from vivad.system.component import component
from vivad.terminals.layout import Layout
from vivad.terminals.terminal_sessions import TerminalSessions
from vivad.worktrees.queries import worktree_at

GATHER_SECONDS = 0.03  # news comes in bursts
PACE_SECONDS = 0.3  # between two boards, while it keeps coming
REST, LONGEST_REST = 10, 10  # after a look at a worktree: wait this many times as long as it took, up to these seconds


@component
class BoardFeed:
    store: Store
    background: Background
    runs: Runs
    terminals: TerminalSessions

    def __post_init__(self) -> None:
        self.changes: dict[str, Changes] = {}  # by worktree, where newer than the evidence of its last run
        self._revision = 0
        self._told = 0.0
        self._cents: dict[str, int] = {}
        self._stale: dict[str, None] = {}
        self._looking_at: str | None = None
        self._busy: set[str] | None = None  # the runs that the last survey found printing, out of sight
        self._listeners = 0
        self._measuring: asyncio.Task[None] | None = None

    @property
    def version(self) -> str:
        return f"{self.background.started_at} {self.store.journal.last} {self._revision}"

    async def news_after(self, version: str, seconds: float) -> bool:
        self._listeners += 1
        try:
            self._mark_stale([])
            news = await self.store.until(lambda: self.version != version, seconds)
            await asyncio.sleep(max(GATHER_SECONDS, self._told + PACE_SECONDS - time.monotonic()))
            self._told = time.monotonic()
            return news
        finally:
            self._listeners -= 1

    def _announce(self) -> None:
        self._revision += 1
        if self._listeners:
            with self.store.transaction():  # those who wait look again after each one
                pass

    def note_survey(self) -> None:
        latest, live = self.terminals.latest, self.runs.live
        layouts = self.store[Layout].all()
        self._stale = dict.fromkeys(each.path for each in layouts if each.id in latest.watched) | self._stale  # first
        if self._busy is None:  # what was done in a terminal is in no run's evidence, and a new daemon has not seen it
            self._mark_stale(each.path for each in layouts)
        at_work, self._busy = (latest.busy | (self._busy or set())) & live.keys(), latest.busy
        self._mark_stale(path for id in at_work for path in _written(live[id].execution))
        self._announce()

    def note_progress(self, run: Run, live: Outcome) -> None:
        self._mark_stale(_written(run.execution))
        if (cents := round((run.cost_usd or 0) * 100)) != self._cents.get(run.execution.id, 0):
            self._cents[run.execution.id] = cents
            self._announce()

    def note_end(self, execution: Execution) -> None:
        self._cents.pop(execution.id, None)
        for path in _written(execution):
            self.changes.pop(path, None)
            self._stale.pop(path, None)
            if path == self._looking_at:  # what that finds may be older than the run's evidence
                self._looking_at = None

    def _mark_stale(self, paths: Iterable[str]) -> None:
        """Git is asked only while a workbench listens."""
        self._stale |= dict.fromkeys(paths)
        if self._stale and self._listeners and (self._measuring is None or self._measuring.done()):
            self._measuring = self.background.spawn(self._measure())

    async def _measure(self) -> None:
        while self._stale and self._listeners:
            path, began = next(iter(self._stale)), time.monotonic()
            del self._stale[path]
            self._looking_at = path
            if worktree := worktree_at(self.store, path):
                with suppress(VivaError, OSError):  # it is being made, or removed
                    changes = await _changes_in(worktree)
                    if self._looking_at and changes != self.changes.get(path):
                        self.changes[path] = changes
                        self._announce()
                await asyncio.sleep(min(REST * (time.monotonic() - began), LONGEST_REST))


def _written(execution: Execution) -> list[str]:
    return [each.worktree for each in execution.checkouts if each.worktree and execution.writes]


async def _changes_in(worktree: Worktree) -> Changes:
    async with inspect(*worktree.place) as view:
        uncommitted = await view.changes()
        result, _ = await result_of(view, worktree.branch)
    with own_objects(view.repository):
        _, _, start = await own_commits(view.repository, worktree.base, result, worktree.base_ref)
        stat = await diffstat(view.repository, start, result)
    return Changes(stat.insertions, stat.deletions, len(uncommitted))
