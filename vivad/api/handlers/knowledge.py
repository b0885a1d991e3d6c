"""Knowledge: adding, finding and curating it."""

from pathlib import Path
from typing import Any

from msgspec.structs import replace

from vivad.api.call import Call
from vivad.api.command import handles
from vivad.api.knowledge import approve, entry_view, listed, member_meant, note_offers, project_meant, submit
from vivad.git.discovery import discover
from vivad.knowledge import curation, queries
from vivad.knowledge.engagement import engagements
from vivad.knowledge.records import MEMBERS_KINDS, KnowledgeEntry, Session
from vivad.knowledge.visibility import Visibility
from vivad.model.errors import VivaError
from vivad.model.execution import Execution
from vivad.model.options import Arguments
from vivad.model.work import title_of
from vivad.protocol import knowledge as protocol
from vivad.protocol.command import reply_from
from vivad.protocol.knowledge import EntryView, ListedEntry, Selection
from vivad.store.store import Store
from vivad.system.component import component
from vivad.worktrees.registry import project_for


@component
class KnowledgeHandlers:
    store: Store

    @handles(protocol.ADD)
    async def add(self, call: Call, args: protocol.NewEntry) -> EntryView:
        implied = args.kind == "project_knowledge" and args.project is None and not call.run and call.cwd
        repository = await discover(call.path(".")) if implied else None
        return call.commit(
            lambda: entry_view(EntryView, call, submit(call, _draft(call, args, repository), args.reason))
        )

    @handles(protocol.SUPERSEDE)
    def supersede(self, call: Call, args: protocol.Correction) -> EntryView:
        earlier = _find(call, args.id)
        curation.require_status(earlier, "active")
        title = title_of(curation.stated("body", args.body)) if earlier.kind == "principle" else earlier.title
        entry = replace(earlier, title=args.title or title, body=args.body, provenance=args.provenance)
        entry = replace(entry, status="proposed", author=call.actor, source=None, accepted_at=None, accepted_for=None)
        return entry_view(EntryView, call, submit(call, replace(entry, supersedes=earlier.id, correction=args.reason)))

    @handles(protocol.LIST)
    def list_(self, call: Call, args: protocol.Listing) -> list[ListedEntry]:
        entries = queries.newest(self.store, Visibility(call.run), _selected(call, args), args.limit)
        return listed(call, entries, "list")

    @handles(protocol.SEARCH)
    async def search(self, call: Call, args: protocol.Search) -> list[ListedEntry]:
        viewer = Visibility(call.run, engagements(self.store, call.run)[-1]) if call.run else Visibility()
        found = await queries.search_entries(self.store, viewer, args.words, args.limit, _selected(call, args))
        return listed(call, found, "search")

    @handles(protocol.SHOW)
    def show(self, call: Call, args: protocol.Trace) -> protocol.TracedEntry | EntryView:
        entry = _find(call, args.id)
        note_offers(call, [entry], "show")
        if call.run:
            return entry_view(EntryView, call, entry)
        trace = {
            "origin": _origin(self.store, entry.source),
            "superseded_by": queries.successor_of(self.store, entry.id),
        }
        return entry_view(protocol.TracedEntry, call, entry, **trace, **_reach(self.store, entry, args.limit))

    @handles(protocol.USED)
    def used(self, call: Call, args: protocol.OneEntry) -> protocol.Use:
        entry = queries.offered_entry(self.store, call.own, args.id) or _find(call, args.id)
        curation.record_use(self.store, call.own, entry, "said")
        return reply_from(protocol.Use, entry, execution_id=call.own.id)

    @handles(protocol.PROPOSALS)
    def proposals(self, call: Call, args: Arguments) -> list[ListedEntry]:
        return listed(call, queries.proposals(self.store), "list")

    @handles(protocol.ACCEPT)
    def accept(self, call: Call, args: protocol.Acceptance) -> EntryView:
        return entry_view(EntryView, call, approve(call, _find(call, args.id), args.reason))

    @handles(protocol.REJECT)
    def reject(self, call: Call, args: protocol.Rejection) -> EntryView:
        entry = _find(call, args.id)
        curation.reject(self.store, entry, args.reason)
        return entry_view(EntryView, call, entry)

    @handles(protocol.RETRACT)
    def retract(self, call: Call, args: protocol.Retraction) -> protocol.ReachedEntry:
        entry = _find(call, args.id)
        curation.retract(self.store, entry, args.reason)
        return entry_view(protocol.ReachedEntry, call, entry, **_reach(self.store, entry, args.limit))


def _draft(call: Call, args: protocol.NewEntry, repository: Path | None) -> KnowledgeEntry:
    member, project = member_meant(call, args.member), project_meant(call, args.project)
    if call.run and args.kind == "project_knowledge" and not project:
        raise VivaError("INVALID", "this task is part of no project", "Propose it as team_knowledge.")
    if repository and (around := project_for(call.store, [str(repository)], None)):
        project = around.id
    return KnowledgeEntry(
        **{
            name: getattr(args, name)
            for name in ("kind", "title", "body", "provenance", "domain", "counterpart", "activity")
        },
        member_id=member if args.member or args.kind in MEMBERS_KINDS else None,
        project_id=project if args.project or args.kind == "project_knowledge" else None,
        author=call.actor,
        source=None if args.source is None else _source(call, args.source),
    )


def _find(call: Call, reference: str) -> KnowledgeEntry:
    return queries.find_entry(call.store, Visibility(call.run), reference)


def _source(call: Call, reference: str) -> str:
    return (queries.find_session(call.store, None, reference) if reference[:1] == "e" else call.execution(reference)).id


def _selected(call: Call, args: Selection) -> Selection:
    member = member_meant(call, args.member) if args.member else None
    return replace(args, member=member, project=project_meant(call, args.project) if args.project else None)


def _origin(store: Store, source: str | None) -> protocol.Origin | None:
    """None also where a member was imported without the run or the session."""
    for session in store[Session].matches(source or ""):
        return protocol.Origin(session.title, session_id=session.id, tool=session.tool)
    return next((protocol.Origin(**_glance(store, run)) for run in store[Execution].matches(source or "")), None)


def _reach(store: Store, entry: KnowledgeEntry, limit: int) -> dict[str, object]:
    count, offers = queries.offers_of(store, entry.id, limit)
    runs = [
        protocol.Offer(via, at, bool(use), use, **_glance(store, store[Execution].get(id)))
        for id, via, at, use in offers
    ]
    return {"reached": count, "runs": runs}


def _glance(store: Store, run: Execution) -> dict[str, Any]:
    names = {"member": store.member_name(run.member_id), "title": store.task_title(run.task_id)}
    return {"execution_id": run.id, "task_id": run.task_id, "verdict": run.verdict, "success": run.success, **names}
