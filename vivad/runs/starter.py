"""Starts the launchers of prepared runs.

The intent to launch is durable before the launcher starts, and the execution is recorded after. Recovery settles a
crash in between by the launcher's claim, so a run is neither lost nor started twice.
"""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from vivad.model.execution import Dispatch, Execution
from vivad.model.life import Prepared
from vivad.model.record import stamp
from vivad.runner.runner import Begun, Start
from vivad.runs.runs import Runs
from vivad.runs.transitions import transition
from vivad.store.store import Store
from vivad.store.transactions import will_pass
from vivad.system.background import Background
from vivad.system.component import component


@dataclass
class _Start:
    dispatch: Dispatch
    execution: Execution
    start: Start
    over: asyncio.Future[None]  # done early if it failed or was cancelled
    begun: Begun | None = None


@component
class Starter:
    """Launches that are ready in one turn of the loop share their two commits."""

    store: Store
    background: Background
    runs: Runs

    def __post_init__(self) -> None:
        self._ready: list[_Start] = []

    async def start(self, dispatch: Dispatch, execution: Execution, begin: Start, at_once: bool) -> None:
        start = _Start(dispatch, execution, begin, asyncio.get_running_loop().create_future())
        if not at_once:  # It may take seconds, and must keep no other waiting
            await self._start_all([start])
        else:
            if not self._ready:
                self.background.spawn(self._start_ready())
            self._ready.append(start)
        await start.over

    async def _start_ready(self) -> None:
        starts, self._ready = self._ready, []
        await self._start_all(starts)

    async def _start_all(self, starts: list[_Start]) -> None:
        """Nothing else happens between the commits, so whoever cancels work finds a dispatch or an execution."""
        await self.store.persist(partial(self._record, self._intend, starts))
        for start in _still_going(starts):
            try:
                start.begun = await start.start()
            except Exception as error:
                start.over.set_exception(error)
        await self.store.persist(partial(self._record, self._begin, starts))
        for start in _still_going(starts):
            start.over.set_result(None)

    def _record(self, change: Callable[[_Start], None], starts: list[_Start]) -> None:
        for start in _still_going(starts):
            try:
                with self.store.transaction():
                    change(start)
            except Exception as error:
                if will_pass(error):  # which is waited out, for all of them
                    raise
                start.over.set_exception(error)

    def _intend(self, start: _Start) -> None:
        execution, now = start.execution, time.time()
        # From one reading, or a sleep between the two would count as the run's own silence.
        execution.started_at, execution.clock_skew = stamp(now), now - time.monotonic()
        transition(self.store, start.dispatch, Prepared(execution))

    def _begin(self, start: _Start) -> None:
        assert start.begun
        self.runs.begin(start.execution, start.begun)


def _still_going(starts: list[_Start]) -> list[_Start]:
    return [start for start in starts if not start.over.done()]
