"""Which of the paths that the owner has opened to a run another machine lacks, as it says when it is asked."""

import os
import time
from typing import NamedTuple

from vivad.model.options import RunOptions
from vivad.pool.members import Membership
from vivad.pool.messages import Lacking, LookForPaths
from vivad.runs.queue import Queue
from vivad.system.background import Background
from vivad.system.component import component

_FRESH, _STALE = 2.0, 60.0  # seconds, after which it is asked again, and after which its last answer is void
_Question = tuple[str, tuple[str, ...]]  # a machine, and the paths


class _Answer(NamedTuple):
    at: float
    lacking: list[str]


@component
class OpenedPaths:
    background: Background
    membership: Membership
    queue: Queue

    def __post_init__(self) -> None:
        self._answers: dict[_Question, _Answer] = {}
        self._asking: set[_Question] = set()

    def lacking(self, machine: str, options: RunOptions) -> list[str] | None:
        """Of those that this machine has. None until that one has answered, which wakes the queue."""
        if not (paths := (*options.allow_read, *options.allow_write)):
            return []
        if not (known := self._standing(question := (machine, paths))) or time.monotonic() > known.at + _FRESH:
            self._ask_soon(question)
        return known.lacking if known else None

    def _standing(self, question: _Question) -> _Answer | None:
        known = self._answers.get(question)
        return known if known and time.monotonic() < known.at + _STALE else None

    def _ask_soon(self, question: _Question) -> None:
        if question not in self._asking:
            self._asking.add(question)
            self.background.spawn(self._ask(question))

    async def _ask(self, question: _Question) -> None:
        machine, paths = question
        try:
            told = await self.membership.inquire(machine, LookForPaths(list(paths)), Lacking)
        finally:
            self._asking.discard(question)
        if told:
            self._answers = {key: known for key in self._answers if (known := self._standing(key))}
            lacking = [path for path in paths if path in told.paths and os.path.exists(path)]
            self._answers[question] = _Answer(time.monotonic(), lacking)
            self.queue.wake()
