"""When the integration runs: after a task or the base has moved, once things have quietened down."""

import asyncio
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import Context
from functools import partial

import structlog

from vivad.delivery.integration import queries
from vivad.delivery.integration.entries import failed_its_check, is_finished
from vivad.delivery.integration.integration import Integration
from vivad.delivery.integration.trials import Trials
from vivad.model.errors import VivaError, is_shortage
from vivad.model.places import Worktree
from vivad.model.settings import INTEGRATION, PAUSED
from vivad.model.work import Task
from vivad.protocol.events import (
    EventData,
    RepositoryChanged,
    TaskDelivered,
    TaskReopened,
    VariantPicked,
    WorktreeRemoved,
)
from vivad.protocol.status import Integrating
from vivad.runs.queue import Queue
from vivad.runs.runs import Runs
from vivad.store.store import Store
from vivad.system.alarms import Alarms
from vivad.system.background import Background
from vivad.system.component import component
from vivad.worktrees.queries import worktrees_of
from vivad.worktrees.results import result_of

QUIET = 3.0  # seconds without a change, before it starts
QUIET_WHILE_WRITTEN = 30.0  # the same while other runs write in the repository, and the longest that it is put off
LOOK_AGAIN = 300.0  # at the base, while work waits to be merged
FETCH_PATIENCE = 5.0  # of somebody who is reading


@component
class IntegrationTiming:
    store: Store
    background: Background
    alarms: Alarms
    integration: Integration
    queue: Queue
    runs: Runs
    trials: Trials

    def __post_init__(self) -> None:
        self._due: dict[str, tuple[float, float]] = {}  # by repository: its first and last change
        self._working: dict[str, asyncio.Task[None]] = {}
        self._stopped: set[str] = set()  # until a task there moves
        self._awaited: list[str | None] = []  # tasks; None is all
        self._news = asyncio.Event()
        self._was_on = True

    def take_up(self) -> None:
        self._was_on = self.store.settings[INTEGRATION]
        self.trials.take_up()
        unread = {each.repository for each in queries.without_candidate(self.store)}
        for repository in unread.union(queries.repositories_with_work(self.store)):
            self._plan(repository)

    def task_moved(self, task_id: str) -> None:
        """In the open transaction."""
        for repository in self.store[Task].get(task_id).repositories:  # One that only reads may be a review.
            self.store.after_commit(partial(self._stopped.discard, repository))
            self.store.after_commit(partial(self._plan, repository))

    def hear(self, event: EventData) -> None:
        """In the open transaction: what the owner does that changes which work is waiting, or its checks."""
        if isinstance(event, RepositoryChanged | TaskDelivered | TaskReopened | VariantPicked | WorktreeRemoved):
            for repository in queries.repositories_with_work(self.store):
                if isinstance(event, RepositoryChanged) and event.path == repository:
                    self.integration.doubt_failures(repository)
                self.store.after_commit(partial(self._plan, repository))

    def follow_settings(self) -> None:
        self._news.set()
        if self._was_on != (on := self.store.settings[INTEGRATION]):
            self._was_on = on
            self.stop_all()
            self._stopped.clear()
            self.background.spawn(self.refresh())

    def stop_all(self) -> None:
        self._stopped |= {*self._working, *queries.repositories_with_work(self.store)}
        self._due.clear()
        for work in self._working.values():
            work.cancel()
        self.trials.stop_all()

    async def refresh(self, task_id: str | None = None, fetch: bool = True) -> None:
        """Call it before saying that anything is proven: of one task, or of all."""
        if task_id:
            repositories = {it.repository for it in worktrees_of(self.store, task_id) if it.proof or self._concerns(it)}
        else:
            repositories = set(queries.repositories_with_work(self.store))
        await asyncio.gather(*(self._refresh(each, FETCH_PATIENCE if fetch else 0) for each in repositories))

    @contextmanager
    def hurried(self, task_id: str | None) -> Iterator[None]:
        """While somebody waits for it."""
        self._awaited.append(task_id)
        self._news.set()
        try:
            yield
        finally:
            self._awaited.remove(task_id)

    def is_pending(self, task_id: str | None = None) -> bool:
        """Whether a verdict is to come, on that task or on any. A pause puts off all but the check under way."""
        if self.store.settings[PAUSED] and not self.trials.running:
            return False
        if task_id is None or not self._working:
            return bool(self._working)
        unproven = (it for it in worktrees_of(self.store, task_id) if not it.current_proof or it.current_proof.holds)
        return any(each.repository in self._working and self._concerns(each) for each in unproven)

    def under_way(self) -> list[Integrating]:
        shown = [
            Integrating(trial.repository, "checking", trial.tasks, trial.started_at)
            for trial, _ in self.trials.running.values()
        ]
        checking = {each.repository for each in shown}
        return shown + [Integrating(path, "waiting") for path in self._working if path not in checking]

    def _concerns(self, worktree: Worktree) -> bool:
        result = result_of(self.store, worktree.task_id, worktree.variant)
        return is_finished(result) or failed_its_check(self.store, result)

    async def _refresh(self, repository: str, patience: float) -> None:
        with suppress(VivaError, OSError, sqlite3.OperationalError):  # The reader is told of a repository that is gone.
            if await self.integration.review(repository, patience) and repository not in self._working:
                self._plan(repository)

    def _plan(self, repository: str) -> None:
        if repository in self._stopped or not self.store.settings[INTEGRATION]:
            return
        now = time.monotonic()
        self._due[repository] = self._due.get(repository, (now, now))[0], now
        self._news.set()
        if repository not in self._working:
            # In a context of its own, since the caller's may keep git's answers.
            self._working[repository] = work = Context().run(self.background.spawn, self._work(repository))
            work.add_done_callback(partial(self._end, repository))

    def _end(self, repository: str, _: object) -> None:
        del self._working[repository]
        if self.background.stopping.is_set():
            return
        if repository in self._due:
            self._plan(repository)
        self.store.persist_soon(lambda: None)  # A wait looks again only after a commit.

    async def _work(self, repository: str) -> None:
        self.alarms.clear(alarm := f"integration {repository}")
        while repository in self._due:
            while (left := self._time_left(repository)) is None or left > 0:
                self._news.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout(left):
                        await self._news.wait()
            del self._due[repository]
            try:
                waiting = await self.integration.run(repository)
                if waiting and await self.integration.review(repository):
                    self._plan(repository)
            except (VivaError, OSError) as error:
                structlog.get_logger().warning("integration.failed", repository=repository, cause=str(error))
                waiting = is_shortage(error)
            if waiting:
                self.alarms.set(alarm, time.time() + LOOK_AGAIN, partial(self._plan, repository))

    def _time_left(self, repository: str) -> float | None:
        """None while the queue is paused."""
        if self.store.settings[PAUSED]:
            return None
        first, last = self._due[repository]
        writing = {each.task_id for each in self.queue.starting.values() if each.writes}
        writing |= {run.execution.task_id for run in self.runs.live.values() if run.execution.writes}
        written = any(repository in self.store[Task].get(id).repositories for id in writing)
        when_written = QUIET if any(self._awaited) else QUIET_WHILE_WRITTEN
        quiet = when_written if written else 0 if self._awaited else QUIET
        return min(last + quiet, first + QUIET_WHILE_WRITTEN) - time.monotonic()
