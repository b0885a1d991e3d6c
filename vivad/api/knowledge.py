"""What the handlers of knowledge share. The owner adds, and a run only proposes, and names only what is its own."""

from typing import TypeVar

from vivad.api.call import Call
from vivad.knowledge import queries
from vivad.knowledge.curation import accept, propose, record
from vivad.knowledge.records import KnowledgeEntry
from vivad.knowledge.skill_set import give
from vivad.model.errors import VivaError
from vivad.model.grant import forbidden
from vivad.model.knowledge import Reason
from vivad.model.places import Project
from vivad.model.team import Member
from vivad.protocol.command import reply_from
from vivad.protocol.knowledge import EntryView, ListedEntry

LISTED_BODY = 1000
_View = TypeVar("_View", bound=EntryView)


def submit(call: Call, entry: KnowledgeEntry, reason: Reason | None = None) -> KnowledgeEntry:
    """In the open transaction."""
    if call.run:
        return propose(call.store, entry, call.run)
    if entry.source and not reason:
        hint = "Add --reason recurred, surprised, stressed or costly."
        raise VivaError("INVALID", "experience becomes knowledge only for a stated reason", hint)
    return approve(call, record(call.store, entry), reason)


def approve(
    call: Call, entry: KnowledgeEntry, reason: Reason | None, carriers: list[Member] | None = None
) -> KnowledgeEntry:
    """In the open transaction. A new skill goes to the whole team, unless its `carriers` are named."""
    accept(call.store, entry, reason)
    if entry.name:
        for member in carriers or ([] if entry.supersedes else call.store[Member].all()):
            give(call.store, member, entry.name)
    return entry


def member_meant(call: Call, name: str | None) -> str | None:
    """The id of the member that a caller names. A run means its own, and may name no other."""
    named = None if name is None else call.store[Member].find(name).id
    if call.run and named not in (None, call.run.member_id):
        raise forbidden(f"what {name} knows and carries is its own", "Leave the member out.")
    return call.run.member_id if call.run else named


def project_named(call: Call, name: str | None) -> str | None:
    return None if name is None else call.store[Project].find(name).id


def project_meant(call: Call, name: str | None) -> str | None:
    """Likewise for a project: a run means its task's."""
    named = project_named(call, name)
    if call.run and named not in (None, call.run.project_id):
        raise forbidden(f"this task is not part of the project {name}", "Leave --project out.")
    return call.run.project_id if call.run else named


def entry_view(view: type[_View], call: Call, entry: KnowledgeEntry, **others: object) -> _View:
    uses = queries.used_in(call.store, entry.id)
    if call.run:  # The rest would tell of other members' runs and sessions.
        uses, others = [id for id in uses if id == call.run.id], others | {"author": None, "source": None}
    return reply_from(view, entry, owner_name=queries.owner_name(call.store, entry), used_in=uses, **others)


def listed(call: Call, entries: list[KnowledgeEntry], via: str) -> list[ListedEntry]:
    note_offers(call, entries, via)
    return [
        entry_view(ListedEntry, call, entry, body=entry.body[:LISTED_BODY], cut=len(entry.body) > LISTED_BODY)
        for entry in entries
    ]


def note_offers(call: Call, entries: list[KnowledgeEntry], via: str) -> None:
    """What a run looks up has reached it, as much as what its brief holds."""
    if call.run and entries:
        with call.store.transaction(call.actor):
            queries.record_offers(call.store, call.run, (entry.id for entry in entries), via)
