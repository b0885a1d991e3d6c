"""Checks, from their record to their result. One outlives the daemon, and so does its deadline."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from vivad.model.check import Check
from vivad.model.execution import Execution
from vivad.model.moments import parse_duration
from vivad.model.record import seconds_of, stamp
from vivad.model.settings import CHECK_TIMEOUT
from vivad.model.work import Task
from vivad.protocol.events import CheckFinished, CheckStarted
from vivad.runner.runner import OUTPUT, Process, Runner, Workplace
from vivad.runner.shell_step import ShellResult
from vivad.store.store import Store
from vivad.system.component import component


@component
class Checks:
    store: Store

    def add(self, about: Execution | Task, command: str, commit: str | None, folder: Path) -> Check:
        """In the open transaction. `folder` serves this check alone."""
        check = Check(
            id=self.store[Check].new_id(),
            task_id=about.task_id if isinstance(about, Execution) else about.id,
            execution_id=about.id if isinstance(about, Execution) else None,
            commit=commit,
            command=command,
            output_path=str(folder / OUTPUT),
            **self._clock(),
        )
        self.store.journal.append(CheckStarted(command), about)
        return self.store[Check].insert(check)

    async def run(
        self, check: Check, runner: Runner, place: Workplace, attached: Callable[[Process], object] = id
    ) -> ShellResult:
        """Start it, or take up the one that an earlier daemon started."""
        if (process := runner.recover_check(check)) is None:
            if abs(_age(check)) > 1:  # A restart or a shortage kept it from starting, which is not its own time.
                await self.store.persist(partial(self.store[Check].update, check, **self._clock()))
            process = await runner.start_check(check, place)
        attached(process)
        timeout = seconds_of(check.deadline) - seconds_of(check.started_at) if check.deadline else self._timeout()
        return await runner.see_check_out(
            check, process, round(timeout, 2), timeout - _age(check), place.options.memory
        )

    def record(self, check: Check, ran: ShellResult, about: Execution | Task) -> None:
        """In the open transaction."""
        self.store[Check].update(check, result=ran.conclusion, exit_code=ran.exit_code, output_tail=ran.tail)
        self.store.journal.append(CheckFinished.of(ran), about)

    def _timeout(self) -> float:
        return parse_duration(self.store.settings[CHECK_TIMEOUT])

    def _clock(self) -> dict[str, Any]:
        now = time.time()
        return {
            "started_at": stamp(now),
            "deadline": stamp(now + self._timeout()),
            "clock_skew": now - time.monotonic(),
        }


def _age(check: Check) -> float:
    """Without the time that the machine has slept."""
    return time.monotonic() + check.clock_skew - seconds_of(check.started_at)
