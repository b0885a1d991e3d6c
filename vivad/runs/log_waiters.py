"""Wakes whoever waits for a run's output. A run that nobody follows costs nothing."""

import asyncio
from functools import partial

from vivad.model.execution import Execution
from vivad.runs.run import Run
from vivad.runs.runs import Runs
from vivad.store.store import Store
from vivad.system.component import component


@component
class LogWaiters:
    store: Store
    runs: Runs

    def __post_init__(self) -> None:
        self._news: dict[str, asyncio.Event] = {}

    def next_news(self, run: Run) -> asyncio.Event:
        if run.execution.id not in self._news:
            self._news[run.execution.id] = asyncio.Event()
            run.process.on_output(partial(self._announce, run.execution.id))
        return self._news[run.execution.id]

    def announce_end(self, execution: Execution) -> None:
        self.store.after_commit(partial(self._announce, execution.id))

    def _announce(self, execution_id: str) -> None:
        if news := self._news.pop(execution_id, None):
            news.set()
            if execution_id in self.runs.live:
                self._news[execution_id] = asyncio.Event()
