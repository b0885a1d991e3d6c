"""A pull request that the owner has asked Viva to follow."""

from typing import ClassVar

from vivad.delivery.hosting import Hosted
from vivad.model.record import Record
from vivad.protocol.github import Delivery


class Follow(Record, kw_only=True):
    """Its id is that of the worktree. It outlasts the order, so that a new order repeats no feedback."""

    table: ClassVar[str] = "follows"

    task_id: str
    variant: str | None
    active: bool = True
    asked: Delivery  # how the owner delivered it, which each update repeats
    hosted: Hosted
    number: int
    remote: str
    branch: str  # on that remote
    delivered: str  # the candidate that was pushed last
    pushed: list[str]  # what Viva has put on the branch, oldest first
    handled: list[str] = []  # the comments and failed jobs that the member, or else the owner, was told of
    refused: str | None = None  # a candidate whose push was refused, and would be again
    told: str | None = None  # what it waits for, so that the owner hears of it once

    @property
    def name(self) -> str:
        return f"{self.hosted.name}#{self.number}"
