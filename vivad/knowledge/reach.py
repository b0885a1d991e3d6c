"""Which runs an entry was offered to, and which really used it."""

from collections.abc import Iterable
from typing import Any

from vivad.api.views import execution_view
from vivad.knowledge.entry import Entry
from vivad.knowledge.skill_set import reinforce
from vivad.model.execution import Execution
from vivad.model.record import stamp
from vivad.protocol.events import KnowledgeUsed
from vivad.store.store import Store

_OF_A_RUN = ("member", "task_id", "title", "verdict", "success")


def record_offers(store: Store, run: Execution, ids: Iterable[str], via: str) -> None:
    """In the open transaction."""
    now = stamp()
    rows = [(id, run.id, via, now) for id in ids]
    store.db.conn.executemany("INSERT OR IGNORE INTO knowledge_offers VALUES (?, ?, ?, ?)", rows)


def record_use(store: Store, run: Execution, entry: Entry, via: str) -> None:
    """In the open transaction. A run counts once, however often it says so."""
    record_offers(store, run, [entry.id], via)
    insert = "INSERT OR IGNORE INTO knowledge_uses VALUES (?, ?, ?, ?)"
    if store.execute(insert, entry.id, run.id, via, stamp()).rowcount:
        store.journal.append(KnowledgeUsed(id=entry.id, via=via), run)
        if entry.name:
            reinforce(store, run.member_id, entry.name)


def offered_entry(store: Store, run: Execution, id: str) -> Entry | None:
    """An entry that the run was given, whatever has become of it since."""
    given = "id = ?1 AND EXISTS (SELECT 1 FROM knowledge_offers WHERE entry_id = ?1 AND execution_id = ?2)"
    return store[Entry].first(given, id, run.id)


def used_in(store: Store, entry: Entry) -> list[str]:
    rows = store.execute("SELECT execution_id FROM knowledge_uses WHERE entry_id = ? ORDER BY at", entry.id)
    return [id for (id,) in rows]


def reach_of(store: Store, entry: Entry, limit: int) -> dict[str, Any]:
    """How many runs it reached, and the first of them: those that used it, then the latest."""
    columns = "SELECT execution_id, offers.via, offers.at, uses.via"
    pair = "USING (entry_id, execution_id) WHERE entry_id = ?"
    used = f"knowledge_uses uses CROSS JOIN knowledge_offers offers {pair}"
    unused = f"knowledge_offers offers LEFT JOIN knowledge_uses uses {pair} AND uses.via IS NULL"
    rows: list[Any] = []
    for source in (used, unused):
        select = f"{columns} FROM {source} ORDER BY offers.at DESC LIMIT ?"
        rows += store.execute(select, entry.id, limit - len(rows))
    runs = [
        run_glance(store, id) | {"offered_via": via, "offered_at": at, "used": bool(use), "used_via": use}
        for id, via, at, use in rows
    ]
    count = store.value("SELECT count(*) FROM knowledge_offers WHERE entry_id = ?", entry.id)
    return {"reached": count, "runs": runs}


def run_glance(store: Store, execution_id: str) -> dict[str, Any]:
    view = execution_view(store, store[Execution].get(execution_id))
    return {"execution_id": execution_id} | {name: view[name] for name in _OF_A_RUN}
