"""What a firing does to the records: it is skipped, or it becomes a task. Everything here belongs in a transaction."""

import time
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from vivad.agents.members import crew_of
from vivad.delivery.issues import Issue, open_issue_task
from vivad.model.errors import VivaError
from vivad.model.execution import Request
from vivad.model.moments import parse_moment
from vivad.model.options import options_in
from vivad.model.places import Project
from vivad.model.record import random_id, stamp
from vivad.model.team import Member
from vivad.model.work import Task
from vivad.policy.limits import Limits
from vivad.runs.intake import submit
from vivad.runs.queue import Queue
from vivad.runs.runs import Runs
from vivad.runs.tasks import open_task
from vivad.sandbox.passed import keep_passed, read_passed
from vivad.schedule.records import Cause, Firing, Schedule
from vivad.schedule.rules import local
from vivad.viva import Viva


def new_firing(viva: Viva, schedule: Schedule, due: float, **fields: Any) -> Firing:
    id = random_id(Firing.letter, 12)
    firing = Firing(id=id, schedule_id=schedule.id, schedule=schedule.name, due_at=stamp(due), at=stamp(), **fields)
    return viva.store[Firing].insert(firing)


def skip(viva: Viva, firing: Firing, cause: Cause, reason: str) -> None:
    viva.store[Firing].update(firing, outcome="skipped", cause=cause, reason=reason[:1000], stage=None)
    _announce(viva, "schedule.skipped", firing, None)


def last_started(viva: Viva, schedule_id: str) -> Firing | None:
    return viva.store[Firing].first("schedule_id = ? AND task_id IS NOT NULL ORDER BY rowid DESC", schedule_id)


def overlap(viva: Viva, schedule: Schedule) -> str | None:
    """Why an earlier firing is still in the way, if one is."""
    unfinished = viva.store[Firing].where("schedule_id = ? AND stage IS NOT NULL", schedule.id)
    # The last one's task may have been taken up again, as after a usage limit.
    for earlier in filter(None, [*unfinished, last_started(viva, schedule.id)]):
        if not earlier.task_id:
            return "the last firing is still being checked"
        if viva[Runs].of_task(earlier.task_id):
            return f"the last firing, task {earlier.task_id}, is still running"
        if viva.store.value("SELECT 1 FROM queue WHERE task_id = ?", earlier.task_id):
            return f"the last firing, task {earlier.task_id}, is still queued"
    return None


def start(viva: Viva, schedule: Schedule, firing: Firing, context: list[str], issue: Issue | None = None) -> None:
    try:
        with viva.store.transaction():
            task = queue_task(viva, schedule, context, issue)
    except VivaError as error:
        give_up(viva, schedule, firing, error)
        return
    except OSError as error:  # It must not undo the other firings of the same transaction.
        give_up(viva, schedule, firing, VivaError("UNAVAILABLE", str(error), "See `vivactl doctor`."))
        return
    viva.store[Firing].update(firing, task_id=task.id, stage="working")
    _announce(viva, "schedule.fired", firing, task)
    if schedule.status != "paused":
        viva.notices.clear(schedule.id)


def queue_task(viva: Viva, schedule: Schedule, context: list[str], issue: Issue | None = None) -> Task:
    terms = schedule.terms
    assignee = crew_of(viva, viva.store[Member].get(schedule.member_id))
    opener = partial(open_issue_task, viva, issue) if issue else partial(open_task, viva)
    project = project_of(viva, schedule)
    task = opener(terms.text, schedule.kind, [*map(Path, terms.repo)], project, schedule_id=schedule.id)
    options = replace(options_in(terms), priority=_fair_priority(viva, schedule))
    if terms.not_before:  # in the schedule's zone, which need not be the machine's
        options.not_before = parse_moment(terms.not_before, local(schedule.rule, time.time())).isoformat()
    # The task has its own copy, which it keeps if the schedule is changed or removed.
    values = read_passed(viva, schedule.passed)
    passed = keep_passed(viva, task.id, list(values), values)
    submit(viva, task, assignee, options, Request("schedule", schedule.id), context=context, passed=passed)
    return task


def project_of(viva: Viva, schedule: Schedule) -> str | None:
    """The project named, or else the one that it began in, for as long as that has its repositories."""
    terms, first = schedule.terms, viva.store[Project].first("id = ?", schedule.project_id)
    return terms.project or (first.id if first and terms.repo and set(terms.repo) <= set(first.repositories) else None)


def give_up(viva: Viva, schedule: Schedule, firing: Firing, error: VivaError) -> None:
    skip(viva, firing, "error", f"it could not start: {error.message}")
    text = f"Schedule {schedule.name} could not start: {error.message}"
    viva.notices.post(schedule.id, "schedule_failed", text, error.hint)
    count_failure(viva, schedule, error.message)


def count_failure(viva: Viva, schedule: Schedule, what: str) -> None:
    viva.store[Schedule].update(schedule, failures=schedule.failures + 1)
    if schedule.status == "active" and 0 < schedule.terms.max_failures <= schedule.failures:
        reason = f"{schedule.failures} firings in a row failed; the last: {what}"
        pause(viva, schedule, reason)
        hint = f"See `vivactl why {schedule.id}`, then `vivactl schedule resume {schedule.id}`."
        viva.notices.post(schedule.id, "schedule_paused", f"Schedule {schedule.name} is paused: {reason}", hint)


def pause(viva: Viva, schedule: Schedule, reason: str | None) -> None:
    """Unless it is rearmed, its job ends when it next rings and finds the schedule paused."""
    viva.store[Schedule].update(schedule, status="paused", paused_for=reason)
    viva.journal.append("schedule.paused", id=schedule.id, name=schedule.name, reason=reason)


def _fair_priority(viva: Viva, schedule: Schedule) -> int:
    """A firing does not go ahead of work that the last one went ahead of, or a busy schedule could starve it."""
    priority, queue, last = schedule.terms.priority, viva[Queue], None
    for waiting in reversed(queue.waiting):
        if waiting.options.priority >= priority or not (last := last or last_started(viva, schedule.id)):
            break
        if waiting.queued_at <= last.at and queue.obstacle(waiting) in (None, viva[Limits].crowded(waiting)):
            return waiting.options.priority
    return priority


def _announce(viva: Viva, event: str, firing: Firing, task: Task | None) -> None:
    facts = ("id", "schedule_id", "schedule", "due_at", "count", "outcome", "reason")
    viva.journal.append(event, task, **{name: getattr(firing, name) for name in facts})
