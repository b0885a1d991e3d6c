"""Reading the journal."""

from vivad.api import queries
from vivad.api.call import Call
from vivad.api.command import handles
from vivad.protocol.command import reply_from
from vivad.protocol.journal import EVENTS, EventFilter, EventView
from vivad.store.journal import Event
from vivad.store.store import Store
from vivad.system.component import component


@component
class EventsHandlers:
    store: Store

    @handles(EVENTS)
    async def events(self, call: Call, args: EventFilter) -> list[EventView]:
        task_id, searched = args.task and call.task(args.task).id, args.after
        found: list[Event] = []

        def look() -> bool:
            nonlocal searched
            found.extend(queries.events(self.store, call.run, args.type, task_id, args.limit, searched))
            searched = max(searched or 0, self.store.journal.last)
            return bool(found) or args.after is None

        await self.store.until(look, args.seconds)
        return [reply_from(EventView, event) for event in found]
