"""An entry's way from proposed to active to ended. Every function belongs in a transaction.

Events and notices about an entry are filed under no task: other members' runs read a task's events.
"""

from collections.abc import Sequence

from vivad.knowledge import queries
from vivad.knowledge.records import MEMBERS_KINDS, TEAM, KnowledgeEntry, SkillFile
from vivad.knowledge.skill_folder import name_for, rewritten
from vivad.knowledge.skill_set import reinforce
from vivad.knowledge.visibility import Visibility, tag
from vivad.model.errors import VivaError
from vivad.model.execution import Execution
from vivad.model.knowledge import Reason, Status
from vivad.model.language import english
from vivad.model.notice import NextStep
from vivad.model.record import stamp
from vivad.model.redaction import redact
from vivad.model.team import Member
from vivad.protocol.events import (
    KnowledgeAccepted,
    KnowledgeAdded,
    KnowledgeDecided,
    KnowledgeProposed,
    KnowledgeRejected,
    KnowledgeRetracted,
    KnowledgeSuperseded,
    KnowledgeUsed,
)
from vivad.store.store import Store

PROPOSALS_PER_RUN = 10
MOST_PRINCIPLES = 50
LONGEST_PRINCIPLE = 1000


def record(store: Store, entry: KnowledgeEntry, files: Sequence[SkillFile] = ()) -> KnowledgeEntry:
    """Store an entry, which nobody but the owner sees until it is accepted."""
    entry.id, entry.created_at = store[KnowledgeEntry].new_id(), stamp()
    _tidy(store, entry)
    _assign_owner(entry)
    if entry.kind == "skill":
        entry.name = entry.name or name_for(entry.title, entry.id)
        files = files or rewritten(queries.stored_files(store.db.conn, entry.supersedes or ""), entry)
    queries.insert_entry(store, entry, files)
    return entry


def propose(store: Store, entry: KnowledgeEntry, run: Execution) -> KnowledgeEntry:
    if sum(each.author.kind == "worker" for each in queries.learnt_from(store, run.id)) >= PROPOSALS_PER_RUN:
        hint = "Put anything more in your last message."
        raise VivaError("TOO_LARGE", f"a run may make {PROPOSALS_PER_RUN} proposals at most", hint)
    entry.source = run.id
    record(store, entry)
    member = store[Member].get(run.member_id)
    store.journal.append(KnowledgeProposed(id=entry.id, kind=entry.kind, execution_id=run.id), member)
    what = english(f"to replace {entry.supersedes}") if entry.supersedes else entry.kind.replace("_", " ")
    text = english(f"{member.name} proposes {what}: {entry.title}")
    store.notices.post(entry.id, "proposal", text, NextStep("review_knowledge", entry.id))
    return entry


def accept(store: Store, entry: KnowledgeEntry, reason: Reason | None) -> KnowledgeEntry:
    require_status(entry, "proposed")
    if entry.supersedes:
        earlier = store[KnowledgeEntry].get(entry.supersedes)
        require_status(earlier, "active")
        _end(store, earlier, "superseded", entry.correction)
    if entry.name and (namesake := queries.skill_named(store, Visibility(), entry.name)):
        hint = f"Choose another title, or use `vivactl knowledge supersede {namesake.id}`."
        raise VivaError("CONFLICT", f"there is already a skill {entry.name}", hint)
    principles = queries.principles(store, Visibility(), entry.owner) if entry.kind == "principle" else []
    if twin := next((each for each in principles if each.body.split() == entry.body.split()), None):
        raise VivaError(
            "CONFLICT",
            f"the {'member' if twin.member_id else 'team'} already has this principle, as {twin.id}",
            "See `vivactl principle list`.",
        )
    if entry.author.kind == "worker" and not entry.supersedes and (known := queries.twins(store, entry, "active")):
        raise VivaError(
            "CONFLICT", f"this is already known, as {known[0].id}", f"`vivactl knowledge reject {entry.id}`."
        )
    if sum(each.owner == entry.owner for each in principles) >= MOST_PRINCIPLES:
        hint = "Every brief holds them all. Retract one first."
        raise VivaError(
            "TOO_LARGE",
            f"{'a member' if entry.member_id else 'the team'} may have {MOST_PRINCIPLES} principles at most",
            hint,
        )
    store[KnowledgeEntry].update(entry, status="active", accepted_at=stamp(), accepted_for=reason)
    _note(store, KnowledgeAdded if entry.author.kind == "user" else KnowledgeAccepted, entry, reason)
    for repeat in queries.twins(store, entry, "proposed"):
        _end(store, repeat, "rejected", f"it repeats {entry.id}")
    return entry


def reject(store: Store, entry: KnowledgeEntry, reason: str | None) -> None:
    require_status(entry, "proposed")
    _end(store, entry, "rejected", reason)


def retract(store: Store, entry: KnowledgeEntry, reason: str) -> None:
    require_status(entry, "active")
    _end(store, entry, "retracted", stated("reason", reason))


def record_use(store: Store, run: Execution, entry: KnowledgeEntry, via: str) -> None:
    """A run counts once, however often it says so."""
    queries.record_offers(store, run, [entry.id], via)
    if queries.insert_use(store, run, entry.id, via):
        store.journal.append(KnowledgeUsed(id=entry.id, via=via), run)
        if entry.name:
            reinforce(store, run.member_id, entry.name)


def require_status(entry: KnowledgeEntry, status: Status) -> None:
    if entry.status != status:
        hint = f"See `vivactl knowledge show {entry.id}`."
        raise VivaError("CONFLICT", f"entry {entry.id} is {entry.status}, not {status}", hint)


def stated(name: str, text: str) -> str:
    if not text.strip():
        hint = "Say how it is known, with --provenance." if name == "provenance" else f"Give a {name}."
        raise VivaError("INVALID", f"the {name} is empty", hint)
    return text.strip()


def _end(store: Store, entry: KnowledgeEntry, status: Status, reason: str | None) -> None:
    store[KnowledgeEntry].update(
        entry, status=status, ended_at=stamp(), ended_for=reason and redact(reason, store.secrets)
    )
    events = {"rejected": KnowledgeRejected, "retracted": KnowledgeRetracted, "superseded": KnowledgeSuperseded}
    _note(store, events[status], entry, reason)


def _note(store: Store, event: type[KnowledgeDecided], entry: KnowledgeEntry, reason: str | None) -> None:
    member = store[Member].get(entry.member_id) if entry.member_id else None
    store.journal.append(event(entry.id, entry.kind, reason), member)
    store.notices.clear(entry.id)


def _tidy(store: Store, entry: KnowledgeEntry) -> None:
    def clean(name: str, text: str) -> str:
        return redact(stated(name, text.removeprefix("\ufeff").replace("\r\n", "\n")), store.secrets)

    entry.body, entry.provenance = clean("body", entry.body), clean("provenance", entry.provenance)
    entry.title = " ".join(clean("title", entry.title).split())
    entry.correction = None if entry.correction is None else clean("reason", entry.correction)
    entry.domain, entry.counterpart, entry.activity = map(tag, (entry.domain, entry.counterpart, entry.activity))
    if entry.kind == "principle" and len(entry.body) > LONGEST_PRINCIPLE:
        hint = "Shorten it, and keep the details as knowledge."
        raise VivaError("TOO_LARGE", f"a principle may have {LONGEST_PRINCIPLE} characters at most", hint)


def _assign_owner(entry: KnowledgeEntry) -> None:
    if entry.kind != "principle" and (entry.kind in MEMBERS_KINDS) != bool(entry.member_id):
        whose, hint = ("no", "Leave --member out.") if entry.member_id else ("a", "Name one with --member.")
        raise VivaError("INVALID", f"{entry.kind} belongs to {whose} member", hint)
    if entry.kind != "skill" and (entry.kind == "project_knowledge") != bool(entry.project_id):
        whose, hint = ("no", "Leave --project out.") if entry.project_id else ("a", "Name one with --project.")
        raise VivaError("INVALID", f"{entry.kind} belongs to {whose} project", hint)
    entry.owner = TEAM if entry.kind == "skill" else entry.member_id or entry.project_id or TEAM
