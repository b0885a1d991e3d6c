"""Schedules and firings as callers see them."""

import msgspec

from vivad.model.record import seconds_of
from vivad.model.schedule_rules import next_times, zoned
from vivad.protocol.command import reply_from
from vivad.protocol.schedule import FiringView, ScheduleView
from vivad.schedule import queries
from vivad.schedule.records import Firing, Schedule
from vivad.store.store import Store


def schedule_view(store: Store, schedule: Schedule, times: int = 3) -> ScheduleView:
    rule = schedule.rule
    first = [seconds_of(schedule.next_at)] if schedule.next_at and schedule.status == "active" else []
    upcoming = [zoned(rule, time) for time in first and first + next_times(rule, first[0], times - 1)]
    last = queries.history(store, schedule.id, 1)
    options = msgspec.to_builtins(schedule.terms)
    return reply_from(
        ScheduleView,
        schedule,
        paused=schedule.status == "paused",
        rule=rule.words(),
        timing=msgspec.to_builtins(rule),
        tz=rule.zone,
        next_at=next(iter(upcoming), None),
        next=upcoming,
        member=store.member_name(schedule.member_id),
        text=schedule.terms.text,
        repositories=schedule.terms.repo,
        options={name: value for name, value in options.items() if name not in ("text", "to", "repo", "no_repo")},
        last=firing_view(store, last[0]) if last else None,
    )


def firing_view(store: Store, firing: Firing) -> FiringView:
    view = reply_from(FiringView, firing, execution_id=queries.last_execution_id(store, firing.task_id))
    if firing.stage == "checking":
        view.outcome = "checking"
    elif firing.stage in ("waiting", "working"):
        view.result = "running" if view.execution_id else "queued"
    return view
