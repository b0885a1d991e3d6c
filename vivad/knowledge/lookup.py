"""Finding entries, always through a `Visibility`."""

from vivad.knowledge.entry import Entry
from vivad.knowledge.index import ENTRIES
from vivad.knowledge.visibility import Filter, Visibility
from vivad.store.store import Store
from vivad.store.table import only


def visible(store: Store, sight: Visibility, clause: str, *parameters: object) -> list[Entry]:
    seen, given = sight.entries()
    return store[Entry].where(f"{seen} AND {clause}", *given, *parameters)


def find_entry(store: Store, sight: Visibility, reference: str) -> Entry:
    """By a skill's name, an id or the start of one. What is not visible does not exist."""
    matches = visible(store, sight, "name = ? AND status = 'active'", reference)
    if reference and not matches:
        matches = visible(store, sight, "id >= ? AND id < ? || '~' LIMIT 5", reference, reference)
    return only(matches, "entry", reference, "See `vivactl knowledge list`, or `vivactl knowledge search WORDS`.")


def principles_of(store: Store, sight: Visibility, member_id: str) -> list[Entry]:
    return visible(store, sight, "owner = ? AND kind = 'principle' AND status = 'active' ORDER BY seq", member_id)


async def search_entries(
    store: Store, sight: Visibility, words: str, limit: int, also: Filter = ("1", [])
) -> list[Entry]:
    """The best first."""
    seen, given = sight.entries()
    filter = f"{seen} AND {also[0]}", given + also[1]
    ranked = await store.read_aside(lambda db: ENTRIES.search(db, words, sight.owners, filter, limit))
    # Filtered again, since an entry may have been retracted meanwhile.
    return [entry for seq in ranked for entry in visible(store, sight, "seq = ?", seq)]
