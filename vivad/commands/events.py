"""Reading the journal."""

from typing import Annotated

from msgspec import Meta

from vivad.control.call import Call
from vivad.control.command import command
from vivad.model.options import Arguments, Limit, about
from vivad.store.journal import Event


class EventFilter(Arguments):
    type: Annotated[str | None, about("One type, or a family such as `execution.*`.")] = None
    task: str | None = None
    after: Annotated[int | None, about("The events after this `seq`, in place of the latest.")] = None
    seconds: Annotated[float, Meta(ge=0, le=50), about("With after: wait this long for the next one.")] = 0
    limit: Limit = 200


@command("events", needs="anyone")
async def events(call: Call, args: EventFilter) -> list[Event]:
    """The journal, oldest first."""
    journal = call.viva.journal
    filters: dict[str, object] = {
        "type GLOB ?" if "*" in (args.type or "") else "type = ?": args.type,
        "task_id = ?": args.task and call.task(args.task).id,
    }
    active = {clause: value for clause, value in (filters | call.within_reach("task_id")).items() if value is not None}
    where = " AND ".join(active) or "1"
    if args.after is None:
        return journal.where(f"{where} ORDER BY seq DESC LIMIT ?", *active.values(), args.limit)[::-1]
    found: list[Event] = []
    searched = args.after

    def look() -> list[Event]:
        nonlocal searched
        found.extend(journal.where(f"seq > ? AND {where} ORDER BY seq LIMIT ?", searched, *active.values(), args.limit))
        searched = max(searched, journal.last)
        return found

    await call.viva.store.until(look, args.seconds)
    return found
