"""What a firing does to the records: it is skipped, or it becomes a task. Everything here belongs in a transaction."""

import time
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from vivad.agents.members import Members
from vivad.delivery.issues import Issue, Issues
from vivad.model.errors import VivaError
from vivad.model.execution import Request
from vivad.model.language import english
from vivad.model.moments import parse_moment
from vivad.model.notice import NextStep
from vivad.model.options import options_in
from vivad.model.record import random_id, stamp
from vivad.model.schedule import Cause
from vivad.model.schedule_rules import local
from vivad.model.team import Member
from vivad.model.trigger import OnRequest
from vivad.model.work import Task
from vivad.policy.limits import Limits
from vivad.protocol.events import ScheduleFired, SchedulePaused, ScheduleSkipped
from vivad.runs.intake import Intake, new_spec
from vivad.runs.queries import queued_ids
from vivad.runs.queue import Queue
from vivad.runs.runs import Runs
from vivad.runs.tasks import Tasks
from vivad.sandbox.passed import PassedValues
from vivad.schedule import queries
from vivad.schedule.records import Firing, Schedule
from vivad.store.store import Store
from vivad.system.component import component

MOST_UNFINISHED = 50  # of one trigger's firings


def new_firing(store: Store, schedule: Schedule, due: float, **fields: Any) -> Firing:
    id = random_id(Firing.letter, 12)
    firing = Firing(id=id, schedule_id=schedule.id, schedule=schedule.name, due_at=stamp(due), at=stamp(), **fields)
    return store[Firing].insert(firing)


def skip(store: Store, firing: Firing, cause: Cause, reason: str) -> None:
    store[Firing].update(firing, outcome="skipped", cause=cause, reason=reason[:1000], stage=None)
    store.journal.append(ScheduleSkipped.of(firing))


@component
class Firings:
    store: Store
    intake: Intake
    issues: Issues
    limits: Limits
    members: Members
    passed_values: PassedValues
    queue: Queue
    runs: Runs
    tasks: Tasks

    def overlap(self, schedule: Schedule) -> str | None:
        """Why an earlier firing is still in the way, if one is."""
        unfinished = queries.unfinished(self.store, schedule.id)
        if isinstance(schedule.rule, OnRequest):  # Requests differ, so no later one makes up for a skip. They wait.
            full = len(unfinished) >= MOST_UNFINISHED
            return english(f"{MOST_UNFINISHED} earlier requests are not finished") if full else None
        if any(not earlier.task_id for earlier in unfinished):
            return english("the last firing is still being checked")
        # The last one's task may have been taken up again, as after a usage limit.
        return self._busy([*unfinished, queries.last_started(self.store, schedule.id)])

    def ahead_of(self, firing: Firing) -> str | None:
        """Why a trigger's firing must wait for an earlier one, if it must."""
        earlier = takewhile(lambda each: each.id != firing.id, queries.unfinished(self.store, firing.schedule_id))
        return self._busy([queries.last_run(self.store, firing.schedule_id), *earlier])

    def _busy(self, firings: list[Firing | None]) -> str | None:
        for earlier in firings:
            if not earlier or not earlier.task_id:
                continue
            if self.runs.of_task(earlier.task_id):
                return english(f"the last firing, task {earlier.task_id}, is still running")
            if queued_ids(self.store, earlier.task_id):
                return english(f"the last firing, task {earlier.task_id}, is still queued")
        return None

    def start(self, schedule: Schedule, firing: Firing, context: list[str], issue: Issue | None = None) -> None:
        try:
            with self.store.transaction():
                task = self.queue_task(schedule, context, issue)
        except VivaError as error:
            give_up(self.store, schedule, firing, error)
            return
        except OSError as error:  # It must not undo the other firings of the same transaction.
            give_up(self.store, schedule, firing, VivaError("UNAVAILABLE", str(error), "See `vivactl doctor`."))
            return
        waits = isinstance(schedule.rule, OnRequest) and self.ahead_of(firing)
        self.store[Firing].update(firing, task_id=task.id, stage="waiting" if waits else "working")
        self.store.journal.append(ScheduleFired.of(firing), task)
        if schedule.status != "paused":
            self.store.notices.clear(schedule.id)

    def queue_task(self, schedule: Schedule, context: list[str], issue: Issue | None = None) -> Task:
        terms = schedule.terms
        assignee = self.members.resolve(self.store[Member].get(schedule.member_id))
        opener = partial(self.issues.open_task, issue) if issue else self.tasks.open
        project = project_of(self.store, schedule)
        task = opener(terms.text, schedule.kind, [*map(Path, terms.repo)], project, schedule_id=schedule.id)
        options = replace(options_in(terms), priority=self._fair_priority(schedule))
        if terms.not_before:  # in the schedule's zone, which need not be the machine's
            options.not_before = parse_moment(terms.not_before, local(schedule.rule, time.time())).isoformat()
        # The task has its own copy, which it keeps if the schedule is changed or removed.
        values = self.passed_values.read(schedule.passed)
        passed = self.passed_values.keep(task.id, list(values), values)
        spec = new_spec(task, assignee, options, Request("schedule", schedule.id), passed, *context)
        self.intake.submit(task, assignee, spec)
        return task

    def _fair_priority(self, schedule: Schedule) -> int:
        """A firing does not go ahead of work that the last one went ahead of, or a busy schedule could starve it."""
        priority, queue, last = schedule.terms.priority, self.queue, None
        for waiting in reversed(queue.waiting):
            if waiting.options.priority >= priority or not (
                last := last or queries.last_started(self.store, schedule.id)
            ):
                break
            if waiting.queued_at <= last.at and queue.obstacle(waiting) in (None, self.limits.crowded(waiting)):
                return waiting.options.priority
        return priority


def project_of(store: Store, schedule: Schedule) -> str | None:
    """The project named, or else the one that it began in, for as long as that has its repositories."""
    terms, first = schedule.terms, queries.project(store, schedule)
    return terms.project or (first.id if first and terms.repo and set(terms.repo) <= set(first.repositories) else None)


def give_up(store: Store, schedule: Schedule, firing: Firing, error: VivaError) -> None:
    skip(store, firing, "error", english(f"it could not start: {error.message}"))
    text = english(f"Schedule {schedule.name} could not start: {error.message}")
    store.notices.post(schedule.id, "schedule_failed", text, NextStep(advice=error.hint))
    count_failure(store, schedule, error.message)


def count_failure(store: Store, schedule: Schedule, what: str) -> None:
    store[Schedule].update(schedule, failures=schedule.failures + 1)
    if schedule.status == "active" and 0 < schedule.terms.max_failures <= schedule.failures:
        reason = english(f"{schedule.failures} firings in a row failed; the last: {what}")
        pause(store, schedule, reason)
        step = NextStep("resume_schedule", schedule.id)
        store.notices.post(
            schedule.id, "schedule_paused", english(f"Schedule {schedule.name} is paused: {reason}"), step
        )


def pause(store: Store, schedule: Schedule, reason: str | None) -> None:
    """Unless it is rearmed, its job ends when it next rings and finds the schedule paused."""
    store[Schedule].update(schedule, status="paused", paused_for=reason)
    store.journal.append(SchedulePaused(id=schedule.id, name=schedule.name, reason=reason))
