"""The queue."""

from msgspec import Struct

from vivad.model.execution import Request
from vivad.model.options import Arguments, Limit
from vivad.model.team import Mode
from vivad.protocol.command import Command


class Listing(Arguments):
    limit: Limit = 200


class QueuedView(Struct):
    id: str
    task_id: str
    title: str
    member_id: str
    member: str
    mode: Mode
    priority: int
    request: Request
    queued_at: str
    waiting: str


class QueueState(Struct):
    paused: bool
    queued: int


class Resumed(QueueState):
    lifted: list[str]


LIST = Command(
    "queue.list", Listing, list[QueuedView], "What waits, in the order in which it will start, and why.", needs="anyone"
)
PAUSE = Command("queue.pause", Arguments, QueueState, "Start nothing new. What is running goes on.", changes=True)
RESUME = Command(
    "queue.resume", Arguments, Resumed, "Let queued work start again, and lift every account's hold.", changes=True
)
