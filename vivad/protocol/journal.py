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
    seq: int  #: Its place in the journal.
    type: str  #: One of those below.
    at: str  #: When it happened.
    actor: Actor  #: Who did it: `kind` and `id`.
    task_id: str | None  #: The task that it is about.
    execution_id: str | None  #: The run.
    member_id: str | None  #: The member.
    data: dict[str, Any]  #: Its strings are redacted, and long ones are cut.


EVENTS = Command("events", EventFilter, list[EventView], "The journal, oldest first.", needs="anyone")
