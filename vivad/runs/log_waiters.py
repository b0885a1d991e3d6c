"""Wakes whoever waits for a run's output. A run that nobody follows costs nothing."""

import asyncio
from functools import partial

from vivad.runs.runs import Run, Runs
from vivad.viva import Viva


class LogWaiters:
    def __init__(self, viva: Viva) -> None:
        self._viva = viva
        self._news: dict[str, asyncio.Event] = {}
        viva.hooks.settled.append(lambda execution: viva.store.after_commit(partial(self._announce, execution.id)))

    def next_news(self, run: Run) -> asyncio.Event:
        if run.execution.id not in self._news:
            self._news[run.execution.id] = asyncio.Event()
            run.process.on_output(partial(self._announce, run.execution.id))
        return self._news[run.execution.id]

    def _announce(self, execution_id: str) -> None:
        if news := self._news.pop(execution_id, None):
            news.set()
            if execution_id in self._viva[Runs].live:
                self._news[execution_id] = asyncio.Event()
