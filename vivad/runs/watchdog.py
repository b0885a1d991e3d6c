"""No run hangs: it is ended when it takes too long, falls silent, cannot succeed, or stays on after its result.

Limits are in working time. The monotonic clock stands still while the machine sleeps, and is the same for every daemon
until a reboot, which no run survives. Time in `vivactl wait` is left out too.
"""

import asyncio
import os
import time
from contextlib import suppress
from functools import partial
from operator import attrgetter
from typing import NamedTuple

from vivad.agents.members import ResolvedMember
from vivad.agents.outcome import Outcome
from vivad.agents.readers import READERS
from vivad.model.causes import FailureReason
from vivad.model.execution import Dispatch, RunSpec
from vivad.model.grant import forbidden
from vivad.model.language import english
from vivad.model.moments import FOR_EVER, format_duration, parse_duration
from vivad.model.options import RunOptions
from vivad.model.record import seconds_of
from vivad.model.settings import BACKGROUND_WAIT, LIMIT_WAIT, LINGER, STALL, TIMEOUT
from vivad.runs.run import Run
from vivad.runs.runs import Runs
from vivad.store.store import Store
from vivad.system.component import component

SETTLING = 1.0  # seconds for a CLI to end by itself after a fatal error, or to repeat its `wait` to a new daemon
FROZEN = 2.0  # a timer this late means that the machine stood still, as a paused virtual one does


class Deadline(NamedTuple):
    at: float  # in the run's working time
    reason: FailureReason | None  # None: it lingers after a good result
    detail: str | None


def time_limits(store: Store, options: RunOptions) -> tuple[float, float]:
    """The seconds that a run may take in all, and in silence."""
    timeout, stall = options.timeout or store.settings[TIMEOUT], options.stall or store.settings[STALL]
    return parse_duration(timeout or FOR_EVER), parse_duration(stall or FOR_EVER)


@component
class Watchdog:
    store: Store
    runs: Runs

    def __post_init__(self) -> None:
        self._watches: dict[str, _Watch] = {}

    def limit_member(self, dispatch: Dispatch, assignee: ResolvedMember) -> RunSpec:
        asked, longest = dispatch.options.timeout, self.store.settings[TIMEOUT] or FOR_EVER
        own_choice = dispatch.request.kind == "worker" and not dispatch.continues
        if asked and own_choice and parse_duration(asked) > parse_duration(longest):
            raise forbidden(f"a member may give a run {longest} at most", "Ask for less, or leave --timeout out.")
        # Waiting for it would else keep the asker alive past every limit.
        start = dispatch.options.not_before
        if start and own_choice and seconds_of(start) > time.time() + parse_duration(longest):
            raise forbidden(f"a member may put a run off by {longest} at most", "Give an earlier --not-before.")
        return dispatch.spec

    def watch(self, run: Run) -> None:
        if not run.execution.options.interactive:
            self._watches[run.execution.id] = _Watch(self.store, self.runs, run)

    async def forget(self, run: Run) -> None:
        if watch := self._watches.pop(run.execution.id, None):
            watch.timer.cancel()

    def reconsider(self) -> None:
        for watch in self._watches.values():
            watch.look_soon()

    def ended_elsewhere(self, run: Run, limit: str) -> None:
        """In the open transaction. Another machine keeps the time of its own runs, and has ended this one."""
        if watch := self._watches.get(run.execution.id):
            deadline = watch.passed(limit)
            self.runs.stop(run, deadline.reason, deadline.detail, deadline.reason is None)

    def hear(self, run: Run, live: Outcome) -> None:
        if watch := self._watches.get(run.execution.id):
            watch.hear(live)


class _Watch:
    def __init__(self, store: Store, runs: Runs, run: Run) -> None:
        self._store, self._runs, self._run = store, runs, run
        self._started = seconds_of(run.execution.started_at)
        self._live = Outcome()
        self._unread = run.adopted and bool(run.execution.reader)  # its log may hold a result to keep
        self._changed = 0.0  # when `_live` last came to say something else
        self._retried = 0.0  # when the CLI last met the error that it is retrying
        self._size = 0
        self._heard = 0.0  # when the log last grew
        self._looked = self._rested = 0.0  # the working time, and all other time, at the last look
        self._set_timer(SETTLING if run.adopted else self._deadline().at - self._worked())

    def hear(self, live: Outcome) -> None:
        state = attrgetter("finished", "only_commands_left", "results", "failure_reason", "retrying")
        before, self._live, self._unread = self._live, live, False
        if state(before) != state(live):
            self._changed = self._retried = self._worked()
            self.look_soon()
        elif before.retries != live.retries:
            self._retried = self._worked()
            self.look_soon()

    def look_soon(self) -> None:
        self.timer.cancel()
        self._set_timer(SETTLING if self._run.adopted else 0)

    def _set_timer(self, seconds: float) -> None:
        self.timer: asyncio.TimerHandle = asyncio.get_running_loop().call_later(max(seconds, 0), self._look)

    def _look(self) -> None:
        run = self._run
        if run.execution.status != "running" or not run.process.alive or run.execution.silent_since:
            return
        worked = self._worked()
        self._listen(worked)
        if time.monotonic() - self.timer.when() > FROZEN:
            self._heard = worked
        deadline = self._deadline()
        if run.execution.waiting_since or (self._unread and self._size):
            self._set_timer(max(deadline.at - worked, SETTLING))
        elif deadline.at > worked:
            self._set_timer(deadline.at - worked)
        else:
            stop = partial(self._runs.stop, run, deadline.reason, deadline.detail, deadline.reason is None)
            self._store.persist_soon(stop)

    def _worked(self) -> float:
        execution = self._run.execution
        return (execution.waiting_since or time.monotonic()) + execution.clock_skew - self._started - execution.waited

    def _listen(self, worked: float) -> None:
        """The log's time is the wall clock's. Any rest since the last look may have come after it, so is excused."""
        now = time.time()
        rested = now - self._started - worked
        with suppress(FileNotFoundError):
            log = os.stat(self._run.execution.output_path)
            if log.st_size != self._size:
                silent = now - log.st_mtime - (rested - self._rested)
                self._size, self._heard = log.st_size, max(worked - max(silent, 0), self._looked)
        self._looked, self._rested = worked, rested

    def passed(self, limit: str) -> Deadline:
        """What it means that the run has passed its `timeout` or its `stall`."""
        timeout, stall = time_limits(self._store, self._run.execution.options)
        return self._deadlines(timeout, stall)[0 if limit == "timeout" else -1]

    def _deadline(self) -> Deadline:
        execution = self._run.execution
        limits = [parse_duration(FOR_EVER)] * 2 if execution.machine else time_limits(self._store, execution.options)
        return min(self._deadlines(*limits), key=attrgetter("at"))

    def _deadlines(self, timeout: float, stall: float) -> list[Deadline]:
        """The first is for its time in all, and the last for its silence."""
        live, settings = self._live, self._store.settings
        if live.finished:
            at = min(self._changed + parse_duration(settings[LINGER]), timeout + SETTLING)
            return [Deadline(at, live.failure_reason, live.detail)]
        if live.failure_reason:
            return [Deadline(self._changed + SETTLING, live.failure_reason, live.detail)]
        if live.only_commands_left:
            at = min(self._changed + parse_duration(settings[BACKGROUND_WAIT]), timeout + SETTLING)
            return [
                Deadline(
                    at, None, english("It left a command running in the background after its answer, which Viva ended.")
                )
            ]
        after = english("its result, with background work still running") if live.pending else None
        limited = live.retrying == "rate_limited"
        after = english("a rate limit") if limited else after
        silent = format_duration(stall)
        deadlines = [
            Deadline(timeout, "timeout", english(f"It was still at work after {format_duration(timeout)}.")),
            Deadline(
                self._heard + stall,
                "rate_limited" if limited else "stalled",
                english(f"It wrote nothing for {silent} after {after}.")
                if after
                else english(f"It wrote nothing for {silent}."),
            ),
        ]
        # A run with work to lose is left to wait for the service. One without can wait in the queue.
        if limited or (live.retrying in ("network_unreachable", "overloaded") and not live.acted):
            at = self._changed + parse_duration(settings[LIMIT_WAIT])
            # Silence after a retry is otherwise the model at work on a long answer.
            if self._retried >= at or (limited and READERS[self._run.execution.reader or ""].waits_silently):
                trouble = english("out of reach") if live.retrying == "network_unreachable" else english("refusing it")
                deadlines.insert(
                    1,
                    Deadline(
                        at, live.retrying, english(f"The service was still {trouble} after {settings[LIMIT_WAIT]}.")
                    ),
                )
        return deadlines
