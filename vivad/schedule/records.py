"""A schedule, and the record of each time that it came due."""

from typing import ClassVar, Literal

from vivad.model.record import Record
from vivad.model.schedule import Cause, Terms
from vivad.model.schedule_rules import Rule
from vivad.model.team import Actor
from vivad.model.work import Kind


class Schedule(Record, kw_only=True):
    table: ClassVar[str] = "schedules"
    letter: ClassVar[str] = "s"

    name: str
    member_id: str
    rule: Rule
    status: Literal["active", "paused", "finished"] = "active"
    paused_for: str | None = None  # None where the owner paused it
    failures: int = 0  # in a row
    through: str  # every firing up to this time is accounted for
    next_at: str | None
    created_at: str
    kind: Kind
    project_id: str | None = None  # the one that was meant, should its repository join another later
    passed: str | None = None
    terms: Terms  # with paths made absolute, and without the values of `pass_env`

    @property
    def actor(self) -> Actor:
        return Actor("schedule", self.id)


class Firing(Record, kw_only=True):
    table: ClassVar[str] = "firings"
    letter: ClassVar[str] = "f"

    schedule_id: str
    schedule: str
    due_at: str
    last_due_at: str | None = None  # where one record stands for `count` firings that were skipped in a row
    count: int = 1
    at: str
    outcome: Literal["ran", "caught_up", "skipped"]
    cause: Cause | None = None  # of a skip
    reason: str | None = None
    # What a restarted daemon must take up. `waiting` is `working`, for a task that was queued behind an earlier one.
    stage: Literal["checking", "waiting", "working", "tidying"] | None = None
    task_id: str | None = None
    result: str | None = None
    # Of a trigger's request:
    delivery: str | None = None  # a digest of the sender's id for it
    signed: str | None = None  # a digest of its payload, if it had a signature
    event: str | None = None
    payload: str | None = None  # the name of that file
