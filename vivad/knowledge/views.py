"""Entries as callers see them."""

from typing import Any

from msgspec.structs import asdict

from vivad.api.call import Call
from vivad.knowledge.entry import TEAM, Entry
from vivad.knowledge.reach import record_offers, used_in
from vivad.store.store import Store

LISTED_BODY = 1000
_OWNERS_ONLY = ("author", "source")  # they tell of other members' runs and sessions


def entry_view(call: Call, entry: Entry) -> dict[str, Any]:
    view = asdict(entry) | {"owner_name": _owner_name(call.store, entry)}
    uses = used_in(call.store, entry)
    if call.caller:
        return view | dict.fromkeys(_OWNERS_ONLY) | {"used_in": [id for id in uses if id == call.caller.id]}
    return view | {"used_in": uses}


def listed(call: Call, entries: list[Entry], via: str) -> list[dict[str, Any]]:
    """Views with the start of each body."""
    note_offers(call, entries, via)
    return [
        entry_view(call, entry) | {"body": entry.body[:LISTED_BODY], "cut": len(entry.body) > LISTED_BODY}
        for entry in entries
    ]


def note_offers(call: Call, entries: list[Entry], via: str) -> None:
    """What a run looks up has reached it, as much as what its brief holds."""
    if call.caller and entries:
        with call.store.transaction(call.actor):
            record_offers(call.store, call.caller, (entry.id for entry in entries), via)


def _owner_name(store: Store, entry: Entry) -> str:
    if entry.owner == TEAM:
        return TEAM
    table = "members" if entry.member_id else "projects"
    return store.value(f"SELECT name FROM {table} WHERE id = ?", entry.owner) or entry.owner
