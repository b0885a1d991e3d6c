"""What else must hold or change when a member is renamed or retires. Both belong in a transaction."""

import re

from msgspec.structs import replace

from vivad.api import queries
from vivad.model.errors import VivaError
from vivad.model.settings import MEMBER_LIMITS
from vivad.model.team import Member
from vivad.schedule.records import Schedule
from vivad.store.store import Store


def rename(store: Store, member: Member, name: str) -> None:
    """Records name a member by its id. Only schedules' terms and a setting keep the name that the owner typed."""
    for schedule in store[Schedule].all():
        meant = {"to": schedule.member_id == member.id, "review": _reviews(store, member, schedule)}
        if changes := {field: name for field, is_meant in meant.items() if is_meant}:
            store[Schedule].update(schedule, terms=replace(schedule.terms, **changes))
    if limits := store.settings[MEMBER_LIMITS]:
        renamed = re.sub(rf"(^|[,，])\s*{re.escape(member.name)}(?=\s*[=＝])", lambda found: found[1] + name, limits)
        if renamed != limits:
            store.settings.change(MEMBER_LIMITS, renamed)
    store[Member].update(member, name=name)


def require_no_duties(store: Store, member: Member) -> None:
    """Work that counts on it would fail in the night."""
    if task_id := queries.task_awaiting(store, member.id):
        hint = f"First `vivactl wait {task_id}`, or stop it."
        raise VivaError("CONFLICT", f"{member.name} has work to do in task {task_id}", hint)
    for schedule in store[Schedule].all():
        if schedule.status == "active" and (schedule.member_id == member.id or _reviews(store, member, schedule)):
            hint = "Give that to another member, or pause or remove it."
            raise VivaError("CONFLICT", f"the schedule {schedule.name} needs {member.name}", hint)
    if path := queries.repository_reviewed_by(store, member.id):
        hint = "Name another reviewer there with `vivactl repo set --review MEMBER`."
        raise VivaError("CONFLICT", f"{member.name} reviews the work in {path}", hint)


def _reviews(store: Store, member: Member, schedule: Schedule) -> bool:
    return store[Member].matches(schedule.terms.review or "") == [member]
