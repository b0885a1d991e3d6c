"""A delivery in one repository. All of it is worked out and on record before anything of the owner's changes."""

from typing import ClassVar, Literal

from msgspec import Struct

from vivad.delivery.hosting import Hosted
from vivad.model.errors import Code, VivaError
from vivad.model.record import Record
from vivad.model.team import OWNER, Actor
from vivad.protocol.github import Delivered, Delivery


class Part(Struct):
    """One task's share of it."""

    task_id: str
    variant: str | None
    worktree_id: str
    candidate: str  # what the worktree held when the delivery was worked out
    result: Delivered
    follow: Delivery | None = None  # with --follow: how to deliver what comes later
    asked_by: Actor = OWNER
    machine: str | None = None  # that has the task, if not this one


class Push(Struct):
    remote: str
    branch: str
    commit: str
    shared: bool = False  # the owner's own branch, which is never overwritten
    inherited: bool = False  # it had commits before the task, so it only moves forward


class Advance(Struct):
    """The move of one of the owner's branches."""

    branch: str
    old: str
    new: str


class PullRequest(Struct):
    hosted: Hosted
    head: str
    title: str
    text: str
    base: str
    draft: bool
    moves_base: bool  # of one that is already open


class Failure(Struct):
    code: Code
    message: str
    hint: str

    @property
    def error(self) -> VivaError:
        return VivaError(self.code, self.message, self.hint)


class Shipment(Record, kw_only=True):
    table: ClassVar[str] = "deliveries"
    letter: ClassVar[str] = "y"

    request: str = ""  # so that a repeat of the request, after a crash, learns what became of it
    at: str = ""
    # Across machines it is `untold` where it was carried out, and begins as `shipped` where its tasks are.
    state: Literal["planned", "begun", "untold", "shipped", "delivered", "done", "failed"] = "planned"
    repository: str
    parts: list[Part]
    push: Push | None = None
    advance: Advance | None = None
    pull: PullRequest | None = None
    clears: bool = False  # the worktrees, afterwards
    failure: Failure | None = None

    @property
    def machine(self) -> str | None:
        return self.parts[0].machine

    @property
    def task_ids(self) -> set[str]:
        return {part.task_id for part in self.parts}


def tied_to(shipment: Shipment, others: list[Shipment]) -> list[Shipment]:
    """Itself, those that share a task with it, and so on."""
    tied = [shipment]
    for one in tied:
        known = {each.id for each in tied}
        tied += [each for each in others if each.id not in known and each.task_ids & one.task_ids]
    return tied


def delivered_by_task(shipments: list[Shipment]) -> dict[str, list[Delivered]]:
    found: dict[str, list[Delivered]] = {}
    for part in (part for each in shipments if not each.failure for part in each.parts):
        found.setdefault(part.task_id, []).append(part.result)
    return found
