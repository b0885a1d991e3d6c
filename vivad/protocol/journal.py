"""Reading the journal."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from vivad.model.options import Arguments, Limit, about
from vivad.model.team import Actor
from vivad.protocol.command import Command, OfTask


class EventFilter(Arguments):
    type: Annotated[str | None, about("One type, or a family such as `execution.*`.")] = None
    task: OfTask = None
    after: Annotated[int | None, about("The events after this `seq`, in place of the latest.")] = None
    seconds: Annotated[float, Meta(ge=0, le=50), about("With after: wait this long for the next one.")] = 0
    limit: Limit = 200


class EventView(Struct):
    seq: int
    type: str
    at: str
    actor: Actor
    task_id: str | None
    execution_id: str | None
    member_id: str | None
    data: dict[str, Any]


EVENTS = Command("events", EventFilter, list[EventView], "The journal, oldest first.", needs="anyone")
