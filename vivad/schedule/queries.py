"""The SQL of schedules and firings."""

import msgspec

from vivad.model.places import Project
from vivad.model.record import seconds_of
from vivad.model.schedule import Cause
from vivad.model.schedule_rules import Rule
from vivad.model.work import Task
from vivad.schedule.records import Firing, Schedule
from vivad.store.journal import Event
from vivad.store.store import Store

_TIMED = "status = 'active' AND next_at IS NOT NULL"
_TRIGGER = "json_extract(rule, '$.kind') = 'request'"


def by_id(store: Store, id: str) -> Schedule | None:
    return store[Schedule].first("id = ?", id)


def by_name(store: Store, name: str) -> Schedule | None:
    return store[Schedule].first("name = ?", name)


def count(store: Store) -> int:
    return int(store.value("SELECT count(*) FROM schedules"))


def listed(store: Store, project_id: object, workspace_id: object, limit: int) -> list[Schedule]:
    clause = """(?1 IS NULL OR project_id = ?1)
        AND (?2 IS NULL OR project_id IN (SELECT id FROM projects WHERE workspace_id = ?2))
        ORDER BY status != 'paused', next_at IS NULL, next_at LIMIT ?3"""
    return store[Schedule].where(clause, project_id, workspace_id, limit)


def soonest(store: Store, limit: int) -> list[Schedule]:
    return store[Schedule].where(f"{_TIMED} ORDER BY next_at LIMIT ?", limit)


def triggers(store: Store, limit: int) -> list[Schedule]:
    return store[Schedule].where(f"{_TRIGGER} ORDER BY name LIMIT ?", limit)


def active_triggers(store: Store, limit: int) -> list[Schedule]:
    return store[Schedule].where("status = 'active' AND next_at IS NULL LIMIT ?", limit)


def trigger_named(store: Store, name: str) -> Schedule | None:
    return store[Schedule].first(f"name = ? AND {_TRIGGER}", name)


def firings_for_request(store: Store, schedule_id: str, delivery: str | None, signed: str | None) -> list[Firing]:
    by_id = store[Firing].where("schedule_id = ? AND delivery = ?", schedule_id, delivery)
    return by_id + store[Firing].where("schedule_id = ? AND signed = ?", schedule_id, signed)


def stems_from_request(store: Store, task_id: str) -> bool:
    line = "WITH RECURSIVE line(id) AS (SELECT ? UNION ALL SELECT parent_id FROM tasks JOIN line USING (id))"
    return bool(store.value(f"{line} SELECT 1 FROM firings WHERE task_id IN line AND payload IS NOT NULL", task_id))


def active_ids(store: Store) -> list[str]:
    return [id for (id,) in store.execute(f"SELECT id FROM schedules WHERE {_TIMED} ORDER BY next_at")]


def timing(store: Store, id: str) -> tuple[Rule, float] | None:
    """An active schedule's rule and next time, without the cost of decoding its terms."""
    row = store.execute(f"SELECT rule, next_at FROM schedules WHERE id = ? AND {_TIMED}", id).fetchone()
    return (msgspec.json.decode(row[0], type=Rule), seconds_of(row[1])) if row else None


def accounted_past(store: Store, moment: str) -> list[Schedule]:
    return store[Schedule].where("status = 'active' AND through > ?", moment)


def removal_of(store: Store, reference: str) -> Event | None:
    """The last removal of a schedule of this id or name. Its firings outlive it."""
    named = "type = 'schedule.removed' AND ?1 IN (json_extract(data, '$.id'), json_extract(data, '$.name'))"
    return next(iter(store.journal.where(f"{named} ORDER BY seq DESC LIMIT 1", reference)), None)


def history(store: Store, schedule_id: str | None, limit: int) -> list[Firing]:
    return store[Firing].newest(limit, {"schedule_id = ?": schedule_id})


def last_started(store: Store, schedule_id: str) -> Firing | None:
    return store[Firing].first("schedule_id = ? AND task_id IS NOT NULL ORDER BY rowid DESC", schedule_id)


def unfinished(store: Store, schedule_id: str) -> list[Firing]:
    return store[Firing].where("schedule_id = ? AND stage IS NOT NULL ORDER BY +rowid", schedule_id)


def last_run(store: Store, schedule_id: str) -> Firing | None:
    """The last whose first run is over. Its task may have been taken up again, for a fix or after a usage limit."""
    ran = "+stage IS NULL AND EXISTS (SELECT 1 FROM executions WHERE task_id = firings.task_id)"
    return store[Firing].first(f"schedule_id = ? AND task_id IS NOT NULL AND {ran} ORDER BY rowid DESC", schedule_id)


def checking(store: Store) -> list[Firing]:
    return store[Firing].where("stage IS NOT NULL AND stage = 'checking' ORDER BY +rowid")


def earlier_cause(store: Store, firing: Firing) -> Cause | None:
    """Why the last other firing that got as far as its preconditions was skipped, if it was."""
    asked = "schedule_id = ? AND id != ? AND coalesce(cause, '') NOT IN ('missed', 'paused', 'overlap', 'filtered')"
    before = store[Firing].first(f"{asked} ORDER BY rowid DESC", firing.schedule_id, firing.id)
    return before.cause if before else None


def last_execution_id(store: Store, task_id: str | None) -> str | None:
    id: str | None = store.value("SELECT id FROM executions WHERE task_id = ? ORDER BY rowid DESC LIMIT 1", task_id)
    return id


def project(store: Store, schedule: Schedule) -> Project | None:
    return store[Project].first("id = ?", schedule.project_id)


def firing_of(store: Store, task_id: str) -> Firing | None:
    return store[Firing].first("task_id = ?", task_id)


def tidying(store: Store) -> list[Firing]:
    return store[Firing].where("stage IS NOT NULL AND stage = 'tidying'")


def open_with_changes(store: Store, schedule_id: str, limit: int) -> list[Task]:
    changed = "EXISTS (SELECT 1 FROM executions WHERE task_id = tasks.id AND changed)"
    return store[Task].where(
        f"schedule_id = ? AND status = 'open' AND {changed} ORDER BY rowid DESC LIMIT ?", schedule_id, limit
    )


def has_open_subtask(store: Store, task_id: str) -> bool:
    return bool(store.value("SELECT 1 FROM tasks WHERE parent_id = ? AND +status = 'open'", task_id))


def withdraw_call_to_merge(store: Store, schedule_id: str) -> None:
    store.notices.clear_where("id = ? AND kind = 'schedule_held'", schedule_id)
