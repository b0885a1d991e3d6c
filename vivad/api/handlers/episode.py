"""Each piece of work, from request to outcome."""

from typing import Any

from vivad.api.call import Call
from vivad.api.command import Id, command
from vivad.knowledge.entry import Entry
from vivad.knowledge.episodes import episode, request_of, requests
from vivad.model.errors import VivaError
from vivad.model.execution import Execution
from vivad.model.options import Arguments, Few
from vivad.model.team import Member
from vivad.model.work import Task
from vivad.store.journal import Event
from vivad.store.store import Store
from vivad.system.component import component


class Listing(Arguments):
    member: str | None = None
    task: str | None = None
    limit: Few = 50


@component
class EpisodeHandlers:
    store: Store

    @command("episode.list")
    def list_(self, call: Call, args: Listing) -> list[dict[str, Any]]:
        """Episodes, newest first."""
        member = args.member and self.store[Member].find(args.member).id
        task = args.task and call.task(args.task).id
        return [episode(self.store, request)[0] for request in requests(self.store, member, task, args.limit)]

    @command("episode.show")
    def show(self, call: Call, args: Id) -> dict[str, Any]:
        """One episode with its events, by its own id, its execution's, or its task's for the latest."""
        told, events = episode(self.store, _request(call, args.id))
        run = self.store[Execution].first("id = ?", told["execution_id"])
        learnt = self.store[Entry].where("source = ?", told["execution_id"])
        return told | {
            "intent": self.store[Task].get(told["task_id"]).intent,
            "prompt": run and run.options.prompt,
            "offered": run.offered if run else [],
            "learnt": [{"id": entry.id, "status": entry.status, "title": entry.title} for entry in learnt],
            "events": events,
        }


def _request(call: Call, reference: str) -> Event:
    if reference[:1] == "q":
        return request_of(call.store, reference)
    subject = call.subject(reference)
    if isinstance(subject, Execution):
        return request_of(call.store, subject.dispatch_id)
    if latest := requests(call.store, None, subject.id, 1):
        return latest[0]
    raise VivaError("NOT_FOUND", f"task {subject.id} was never dispatched", "Start it with `vivactl dispatch`.")
