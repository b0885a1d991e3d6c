"""Reading the journal."""

from typing import Annotated

from msgspec import Meta

from vivad.api.call import Call
from vivad.api.command import command
from vivad.model.options import Arguments, Limit, about
from vivad.store.journal import Event
from vivad.store.store import Store
from vivad.system.component import component


class EventFilter(Arguments):
    type: Annotated[str | None, about("One type, or a family such as `execution.*`.")] = None
    task: str | None = None
    after: Annotated[int | None, about("The events after this `seq`, in place of the latest.")] = None
    seconds: Annotated[float, Meta(ge=0, le=50), about("With after: wait this long for the next one.")] = 0
    limit: Limit = 200


@component
class EventsHandlers:
    store: Store

    @command("events", needs="anyone")
    async def events(self, call: Call, args: EventFilter) -> list[Event]:
        """The journal, oldest first."""
        journal = self.store.journal
        scope = {"task_id = ?": args.task and call.task(args.task).id} | call.within_reach("task_id")
        if args.after is None:
            return journal.read(args.type, scope, args.limit)
        found: list[Event] = []
        searched = args.after

        def look() -> list[Event]:
            nonlocal searched
            found.extend(journal.read(args.type, scope, args.limit, searched))
            searched = max(searched, journal.last)
            return found

        await self.store.until(look, args.seconds)
        return found
