"""Fires the schedules. A firing's record, its task and the schedule's next time are one transaction."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from vivad.model.execution import Execution
from vivad.model.language import english
from vivad.model.record import local_time, seconds_of, stamp
from vivad.model.schedule import Cause
from vivad.model.schedule_rules import At, Rule
from vivad.model.settings import IMPORTED
from vivad.protocol.events import ScheduleRewound
from vivad.protocol.status import Upcoming
from vivad.runs.runs import Runs
from vivad.schedule import queries
from vivad.schedule.accounting import CORRECTION, Missed, account, rewound
from vivad.schedule.firing import Firings, new_firing, skip
from vivad.schedule.payloads import Payloads
from vivad.schedule.preconditions import Preconditions
from vivad.schedule.records import Firing, Schedule
from vivad.schedule.timers import SLICE, ScheduleTimers
from vivad.store.store import Store
from vivad.system.alarms import Alarms
from vivad.system.background import Background
from vivad.system.component import component

UPCOMING = 10
WAS_PAUSED = english("the schedule was paused")


def starting(rule: Rule, now: float) -> dict[str, Any]:
    """The fields of a schedule that follows `rule` from now on."""
    first = rule.after(now)
    return {"rule": rule, "through": stamp(now), "next_at": stamp(first) if first else None}


@component
class Schedules:
    store: Store
    background: Background
    alarms: Alarms
    firings: Firings
    payloads: Payloads
    preconditions: Preconditions
    runs: Runs

    def __post_init__(self) -> None:
        self._table = self.store[Schedule]
        self._timers = ScheduleTimers(self.alarms, lambda ids: self.store.persist_soon(partial(self._fire_all, ids)))
        self._started = time.monotonic()
        self._timers_loaded = False
        self.moved: list[Callable[[], object]] = []  # the next firing may have
        self._settling: set[str] = set()  # schedules

    def rearm(self, schedule_id: str) -> None:
        """In the transaction that changes when it fires."""
        self.store.after_commit(lambda: self._set_timer(schedule_id))

    def fire(
        self, schedule: Schedule, due: float, caught_up: bool, reason: str | None, payload: bytes | None = None
    ) -> Firing:
        """In the open transaction."""
        firing = new_firing(self.store, schedule, due, outcome="caught_up" if caught_up else "ran", reason=reason)
        self.carry_out(schedule, firing, payload)
        return firing

    def carry_out(self, schedule: Schedule, firing: Firing, payload: bytes | None) -> None:
        """In the transaction that made the firing."""
        if obstacle := self.firings.overlap(schedule):
            skip(self.store, firing, "overlap", obstacle)
            return
        if payload is not None:
            self.payloads.keep(firing, payload)
        if not self.preconditions.hold(schedule, firing):
            self.firings.start(schedule, firing, [])
            self.payloads.drop_if_skipped(firing)

    def fire_due(self, schedule: Schedule, now: float, absence: str | None = None) -> bool:
        """In the open transaction. False if nothing was due. `absence` is why it is late, where the caller knows."""
        if schedule.status != "active" or not schedule.next_at or self.store.settings[IMPORTED]:
            return False
        uptime, catch_up = time.monotonic() - self._started, not schedule.terms.no_catch_up
        through, next_at = seconds_of(schedule.through), seconds_of(schedule.next_at)
        due = account(schedule.rule, through, next_at, now, uptime=uptime, catch_up=catch_up)
        self._table.update(schedule, through=stamp(due.through), next_at=stamp(due.next_at) if due.next_at else None)
        if not due.next_at:
            self._table.update(schedule, status="finished")
        for missed in due.missed:
            sequel = english("a later firing makes up for it") if catch_up else english("catching up is off")
            self._skip_all(schedule, missed, "missed", f"{absence or self._absence(missed.last)}; {sequel}")
        if due.run:
            self.fire(schedule, due.run, due.caught_up, (absence or self._absence(next_at)) if due.caught_up else None)
        return bool(due.run or due.missed)

    def skip_paused(self, schedule: Schedule, now: float) -> None:
        """In the open transaction: account for what a pause has held back so far. A one-off waits to be caught up."""
        if schedule.status != "paused" or not schedule.next_at or isinstance(schedule.rule, At):
            return
        if (first := seconds_of(schedule.next_at)) <= now:
            later, last = schedule.rule.between(first, now)
            self._skip_all(schedule, Missed(first, last, later + 1), "paused", WAS_PAUSED)
            self._table.update(schedule, **starting(schedule.rule, now))

    def _skip_all(self, schedule: Schedule, missed: Missed, cause: Cause, reason: str) -> None:
        span = {"count": missed.count, "last_due_at": stamp(missed.last) if missed.count > 1 else None}
        skip(self.store, new_firing(self.store, schedule, missed.first, outcome="skipped", **span), cause, reason)

    def _fire_all(self, ids: list[str]) -> None:
        for id in ids:
            if id not in self._settling and (schedule := queries.by_id(self.store, id)):
                with self.store.transaction(schedule.actor):
                    if not self.fire_due(schedule, time.time()) or schedule.status != "active":
                        self.rearm(id)
        self.store.after_commit(self._tell_moved)

    def _tell_moved(self) -> None:
        for listener in self.moved:
            listener()

    def await_ended_runs(self) -> None:
        """A run that ended while no daemon ran reads as running until it is settled, and would cost the catch-up."""
        ended: dict[str, list[Execution]] = {}
        for run in self.runs.live.values():
            if run.execution.request.kind == "schedule" and run.execution.status == "running" and not run.process.alive:
                ended.setdefault(run.execution.request.id, []).append(run.execution)
        self._settling = set(ended)
        for id, executions in ended.items():
            self.background.spawn(self._rearm_once_settled(id, executions))

    async def _rearm_once_settled(self, id: str, executions: list[Execution]) -> None:
        await self.store.until(lambda: all(execution.settled for execution in executions))
        self._settling.remove(id)
        self._set_timer(id)

    def load_timers(self) -> None:
        """Make the jobs from the table: at the start, and when the hold on an imported home is lifted."""
        was, self._timers_loaded = self._timers_loaded, not self.store.settings[IMPORTED]
        if self._timers_loaded and not was:
            self.store.persist_soon(self.follow_clock_back)
            self.background.spawn(self._set_all_timers())

    async def _set_all_timers(self) -> None:
        """Soonest first. Each is read only as it is set, since it may have changed by then."""
        for number, id in enumerate(queries.active_ids(self.store), 1):
            self._set_timer(id)
            if number % SLICE == 0:
                await asyncio.sleep(0)

    def _set_timer(self, id: str) -> None:
        self._timers.set(id, None if self.store.settings[IMPORTED] else queries.timing(self.store, id))
        self._tell_moved()

    def follow_clock_back(self) -> None:
        now = time.time()
        for schedule in queries.accounted_past(self.store, stamp(now + CORRECTION)):
            next_at = rewound(schedule.rule, seconds_of(schedule.through), now)
            if next_at and stamp(next_at) < (schedule.next_at or ""):
                self._table.update(schedule, next_at=stamp(next_at))
                reason = english(f"the clock was set back from after {local_time(schedule.through)}")
                self.store.journal.append(ScheduleRewound(schedule.id, schedule.name, reason))
                self.rearm(schedule.id)

    def upcoming(self) -> list[Upcoming]:
        listed = queries.soonest(self.store, UPCOMING)
        listed += queries.active_triggers(self.store, UPCOMING - len(listed))
        return [Upcoming(it.id, it.name, it.next_at, it.rule.words()) for it in listed]

    def _absence(self, due: float) -> str:
        if stamp(due) < self.background.started_at:
            return english("the daemon was not running")
        return english("the machine was asleep or busy, or its clock jumped")
