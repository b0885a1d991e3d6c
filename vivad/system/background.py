"""Work that goes on beside the requests, until the daemon ends."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

import structlog

from vivad.model.record import stamp

T = TypeVar("T")


class Background:
    def __init__(self) -> None:
        self.started_at = stamp()
        self.stopping = asyncio.Event()
        self.tasks: set[asyncio.Task[Any]] = set()

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """A failure is logged, and the daemon's end cancels it."""
        task = asyncio.create_task(work)
        self.tasks.add(task)
        task.add_done_callback(self._reap)
        return task

    def _reap(self, task: asyncio.Task[Any]) -> None:
        self.tasks.discard(task)
        if not task.cancelled() and task.exception():
            structlog.get_logger().error("background.failed", exc_info=task.exception())
