"""Each piece of work, from request to outcome."""

from vivad.api.call import Call
from vivad.api.command import handles
from vivad.knowledge import queries
from vivad.knowledge.episodes import episode
from vivad.model.errors import VivaError
from vivad.model.execution import Execution
from vivad.model.team import Member
from vivad.model.work import Task
from vivad.protocol import episode as protocol
from vivad.protocol.command import reply_from
from vivad.protocol.journal import EventView
from vivad.store.journal import Event
from vivad.store.store import Store
from vivad.system.component import component


@component
class EpisodeHandlers:
    store: Store

    @handles(protocol.LIST)
    def list_(self, call: Call, args: protocol.Listing) -> list[protocol.Episode]:
        member = args.member and self.store[Member].find(args.member).id
        task = args.task and call.task(args.task).id
        return [episode(self.store, request)[0] for request in queries.requests(self.store, member, task, args.limit)]

    @handles(protocol.SHOW)
    def show(self, call: Call, args: protocol.OneEpisode) -> protocol.Story:
        told, events = episode(self.store, _request(call, args.id))
        run = self.store[Execution].get(told.execution_id) if told.execution_id else None
        return reply_from(
            protocol.Story,
            told,
            intent=self.store[Task].get(str(told.task_id)).intent,
            prompt=run and run.options.prompt,
            offered=run.offered if run else [],
            learnt=[reply_from(protocol.Learnt, each) for each in queries.learnt_from(self.store, told.execution_id)],
            events=[reply_from(EventView, event) for event in events],
        )


def _request(call: Call, reference: str) -> Event:
    subject = None if reference[:1] == "q" else call.subject(reference)
    if isinstance(subject, Task):
        if latest := queries.requests(call.store, None, subject.id, 1):
            return latest[0]
        raise VivaError("NOT_FOUND", f"task {subject.id} was never dispatched", "Start it with `vivactl dispatch`.")
    found = queries.requests_named(call.store, subject.dispatch_id if subject else reference)
    if len(found) != 1:
        cause = "fits more than one episode" if found else "is no episode"
        raise VivaError("NOT_FOUND", f"{reference[:80]!r} {cause}", "See `vivactl episode list`.")
    return found[0]
