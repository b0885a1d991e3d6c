"""Schedules and firings as callers see them."""

from typing import Any

import msgspec

from vivad.model.record import seconds_of
from vivad.schedule.records import Firing, Schedule
from vivad.schedule.rules import next_times, zoned
from vivad.store.store import Store


def schedule_view(store: Store, schedule: Schedule, times: int = 3) -> dict[str, Any]:
    rule = schedule.rule
    first = [seconds_of(schedule.next_at)] if schedule.next_at and schedule.status == "active" else []
    upcoming = [zoned(rule, time) for time in first and first + next_times(rule, first[0], times - 1)]
    last = store[Firing].newest(1, {"schedule_id = ?": schedule.id})
    options = msgspec.to_builtins(schedule.terms)
    return {
        "id": schedule.id,
        "name": schedule.name,
        "status": schedule.status,
        "paused": schedule.status == "paused",
        "paused_for": schedule.paused_for,
        "rule": rule.words(),
        "timing": rule,
        "tz": rule.zone,
        "next_at": next(iter(upcoming), None),
        "next": upcoming,
        "member_id": schedule.member_id,
        "member": store.member_name(schedule.member_id),
        "text": schedule.terms.text,
        "kind": schedule.kind,
        "repositories": schedule.terms.repo,
        "options": {name: value for name, value in options.items() if name not in ("text", "to", "repo", "no_repo")},
        "failures": schedule.failures,
        "last": firing_view(store, last[0]) if last else None,
        "created_at": schedule.created_at,
    }


def firing_view(store: Store, firing: Firing) -> dict[str, Any]:
    run = store.value("SELECT id FROM executions WHERE task_id = ? ORDER BY rowid DESC LIMIT 1", firing.task_id)
    view = msgspec.structs.asdict(firing) | {"execution_id": run}
    if (stage := view.pop("stage")) == "checking":
        view["outcome"] = stage
    elif stage == "working":
        view["result"] = "running" if run else "queued"
    return view
