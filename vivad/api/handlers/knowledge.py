"""Knowledge: adding, finding and curating it."""

from pathlib import Path
from typing import Annotated, Any

from msgspec.structs import replace

from vivad.api.call import Call
from vivad.api.command import Id, command
from vivad.git.discovery import discover
from vivad.knowledge import curation
from vivad.knowledge.authoring import approve, member_meant, project_meant, source_named, submit
from vivad.knowledge.engagement import engaged_sight
from vivad.knowledge.entry import MEMBERS_KINDS, Body, Entry, Remark, Tag, Title
from vivad.knowledge.lookup import find_entry, search_entries, visible
from vivad.knowledge.reach import offered_entry, reach_of, record_use, run_glance
from vivad.knowledge.session import Session
from vivad.knowledge.views import entry_view, listed, note_offers
from vivad.knowledge.visibility import Filter, Visibility
from vivad.model.errors import VivaError
from vivad.model.execution import Execution
from vivad.model.knowledge import KnowledgeKind, Reason, Selection
from vivad.model.options import Arguments, Few, Limit, Text, about
from vivad.model.work import title_of
from vivad.store.store import Store
from vivad.system.component import component
from vivad.worktrees.registry import project_for

Provenance = Annotated[Remark, about("How this is known: a file, a run, something the owner said.")]


class NewEntry(Arguments, kw_only=True):
    kind: KnowledgeKind
    title: Title
    body: Body
    provenance: Provenance
    member: Annotated[str | None, about("Whose memory it is. Inside a run: its own member's.")] = None
    project: Annotated[str | None, about("Whose knowledge it is. Inside a run: its task's project's.")] = None
    domain: Annotated[Tag | None, about("Leave it out of runs engaged in another domain.")] = None
    counterpart: Annotated[Tag | None, about("Leave it out of runs for another counterpart.")] = None
    activity: Annotated[Tag | None, about("Leave it out of runs engaged in another activity.")] = None
    source: str | None = None
    reason: Reason | None = None


class Correction(Id, kw_only=True):
    reason: Annotated[Remark, about("What is wrong with the entry.")]
    body: Body
    provenance: Provenance
    title: Title | None = None


class Listing(Selection, kw_only=True):
    limit: Few = 100


class Search(Selection, kw_only=True):
    words: Text
    limit: Few = 10


class Trace(Id):
    limit: Limit = 200


class Acceptance(Id):
    reason: Reason


class Rejection(Id):
    reason: Remark | None = None


class Retraction(Id):
    reason: Remark
    limit: Limit = 1000


@component
class KnowledgeHandlers:
    store: Store

    @command("knowledge.add", needs="anyone", changes=True, owners_options=frozenset({"source", "reason"}))
    async def add(self, call: Call, args: NewEntry) -> dict[str, Any]:
        """Add an entry. From inside a run it is a proposal, which reaches no brief until the owner accepts it."""
        implied = args.kind == "project_knowledge" and args.project is None and not call.caller and call.cwd
        repository = await discover(call.path(".")) if implied else None
        return call.commit(lambda: entry_view(call, submit(call, _draft(call, args, repository), args.reason)))

    @command("knowledge.supersede", needs="anyone", changes=True)
    def supersede(self, call: Call, args: Correction) -> dict[str, Any]:
        """Replace an entry with a corrected one; the old one is kept. From inside a run it is a proposal."""
        earlier = find_entry(self.store, Visibility(call.caller), args.id)
        curation.require_status(earlier, "active")
        title = title_of(curation.stated("body", args.body)) if earlier.kind == "principle" else earlier.title
        entry = replace(earlier, title=args.title or title, body=args.body, provenance=args.provenance)
        entry = replace(entry, status="proposed", author=call.actor, source=None, accepted_at=None, accepted_for=None)
        return entry_view(call, submit(call, replace(entry, supersedes=earlier.id, correction=args.reason)))

    @command("knowledge.list", needs="anyone")
    def list_(self, call: Call, args: Listing) -> list[dict[str, Any]]:
        """Entries, newest first."""
        clause, given = _selected(call, args)
        entries = visible(
            self.store, Visibility(call.caller), f"{clause} ORDER BY seq DESC LIMIT ?", *given, args.limit
        )
        return listed(call, entries, "list")

    @command("knowledge.search", needs="anyone")
    async def search(self, call: Call, args: Search) -> list[dict[str, Any]]:
        """The entries that best fit some words, in English or Chinese."""
        sight = engaged_sight(self.store, call.caller)
        return listed(
            call, await search_entries(self.store, sight, args.words, args.limit, _selected(call, args)), "search"
        )

    @command("knowledge.show", needs="anyone")
    def show(self, call: Call, args: Trace) -> dict[str, Any]:
        """One entry, whole. The owner also gets its trace: its source, the runs it reached and how they ended."""
        entry = find_entry(self.store, Visibility(call.caller), args.id)
        note_offers(call, [entry], "show")
        if call.caller:
            return entry_view(call, entry)
        successor = self.store[Entry].first("supersedes = ? AND accepted_at IS NOT NULL", entry.id)
        trace = {"origin": _origin(call, entry.source), "superseded_by": successor and successor.id}
        return entry_view(call, entry) | trace | reach_of(self.store, entry, args.limit)

    @command("knowledge.used", needs="execution", changes=True)
    def used(self, call: Call, args: Id) -> dict[str, Any]:
        """Record that an entry or a skill really shaped this run's work."""
        entry = offered_entry(self.store, call.own, args.id) or find_entry(self.store, Visibility(call.own), args.id)
        record_use(self.store, call.own, entry, "said")
        return {"id": entry.id, "title": entry.title, "status": entry.status, "execution_id": call.own.id}

    @command("knowledge.proposals")
    def proposals(self, call: Call, args: Arguments) -> list[dict[str, Any]]:
        """What runs have proposed and the owner has yet to decide, oldest first."""
        return listed(call, self.store[Entry].where("status = 'proposed' ORDER BY seq LIMIT 1000"), "list")

    @command("knowledge.accept", changes=True)
    def accept(self, call: Call, args: Acceptance) -> dict[str, Any]:
        """Accept a proposal, because it recurred, surprised, was stressed, or is costly to work out again."""
        return entry_view(call, approve(call, find_entry(self.store, Visibility(None), args.id), args.reason))

    @command("knowledge.reject", changes=True)
    def reject(self, call: Call, args: Rejection) -> dict[str, Any]:
        """Turn a proposal down. It is kept, and no run sees it."""
        entry = find_entry(self.store, Visibility(None), args.id)
        curation.reject(self.store, entry, args.reason)
        return entry_view(call, entry)

    @command("knowledge.retract", changes=True)
    def retract(self, call: Call, args: Retraction) -> dict[str, Any]:
        """Withdraw an entry, a skill or a principle, and list the runs that it reached."""
        entry = find_entry(self.store, Visibility(None), args.id)
        curation.retract(self.store, entry, args.reason)
        return entry_view(call, entry) | reach_of(self.store, entry, args.limit)


def _draft(call: Call, args: NewEntry, repository: Path | None) -> Entry:
    member, project = member_meant(call, args.member), project_meant(call, args.project)
    if call.caller and args.kind == "project_knowledge" and not project:
        raise VivaError("INVALID", "this task is part of no project", "Propose it as team_knowledge.")
    if repository and (around := project_for(call.store, [str(repository)], None)):
        project = around.id
    return Entry(
        **{name: getattr(args, name) for name in ("kind", "title", "body", "provenance")},
        **{name: getattr(args, name) for name in ("domain", "counterpart", "activity")},
        member_id=member if args.member or args.kind in MEMBERS_KINDS else None,
        project_id=project if args.project or args.kind == "project_knowledge" else None,
        author=call.actor,
        source=source_named(call, args.source),
    )


def _selected(call: Call, args: Selection) -> Filter:
    filters = {
        "knowledge.status = ?": args.status,
        "kind = ?" if args.kind else "kind != ?": args.kind or ("principle" if args.status == "active" else None),
        "knowledge.owner = ?": args.member and member_meant(call, args.member),
        "project_id = ?": args.project and project_meant(call, args.project),
    }
    active = {clause: value for clause, value in filters.items() if value}
    return " AND ".join(active), list(active.values())


def _origin(call: Call, source: str | None) -> dict[str, Any] | None:
    """None also where a member was imported without the run or the session."""
    store = call.store
    if source and (session := store[Session].first("id = ?", source)):
        return {"session_id": session.id, "title": session.title, "tool": session.tool}
    return run_glance(call.store, source) if source and store[Execution].matches(source) else None
