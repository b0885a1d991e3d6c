"""The SQL of knowledge. What a run may not see is left out here, by its `Visibility`. Changes need a transaction."""

import json
import sqlite3
from collections.abc import Iterable, Iterator

from msgspec.structs import asdict

from vivad.knowledge.records import TEAM, KnowledgeEntry, Session, SkillFile
from vivad.knowledge.visibility import Visibility
from vivad.model.execution import Execution
from vivad.model.knowledge import Status
from vivad.model.record import stamp
from vivad.protocol.knowledge import Selection
from vivad.store.journal import Event
from vivad.store.store import Store
from vivad.store.table import only
from vivad.store.text_index import Filter, TextIndex

ENTRIES = TextIndex("knowledge_index", "CROSS JOIN knowledge ON knowledge.seq = knowledge_index.rowid")
PASSAGES = TextIndex(
    "passages_index",
    "CROSS JOIN passages ON passages.seq = passages_index.rowid CROSS JOIN sessions ON sessions.id = session_id",
)
MOST_TITLES = 500  # of one owner, for a brief
_REQUEST = "type = 'dispatch.queued'"


def _seen(viewer: Visibility, selection: Selection | None = None) -> Filter:
    """Engagement and selection only add conditions, so they cannot widen what is seen. Both hold ids, not names."""
    wanted = {f"coalesce(knowledge.{name} = ?, 1)": value for name, value in asdict(viewer.engagement).items()}
    if selection:
        kind = selection.kind or ("principle" if selection.status == "active" else None)
        wanted |= {"knowledge.status = ?": selection.status, "kind = ?" if selection.kind else "kind != ?": kind}
        wanted |= {"knowledge.owner = ?": selection.member, "project_id = ?": selection.project}
    active, owners = {clause: value for clause, value in wanted.items() if value is not None}, viewer.owners or []
    # The unary plus keeps SQLite from walking these wide indexes when a query has a narrower one.
    own = f"+knowledge.status = 'active' AND +knowledge.owner IN ({', '.join('?' * len(owners))})" if owners else "1"
    return " AND ".join([own, *active]), [*owners, *active.values()]


def _entries(store: Store, seen: Filter, clause: str, *parameters: object) -> list[KnowledgeEntry]:
    return store[KnowledgeEntry].where(f"{seen[0]} AND {clause}", *seen[1], *parameters)


def skill_named(store: Store, viewer: Visibility, name: str) -> KnowledgeEntry | None:
    return next(iter(_entries(store, _seen(viewer), "name = ? AND status = 'active'", name)), None)


def find_entry(store: Store, viewer: Visibility, reference: str) -> KnowledgeEntry:
    """By a skill's name, an id or the start of one. What is not visible does not exist."""
    if skill := skill_named(store, viewer, reference):
        return skill
    matches = _entries(store, _seen(viewer), "id >= ? AND id < ? || '~' LIMIT 5", reference, reference)
    hint = "See `vivactl knowledge list`, or `vivactl knowledge search WORDS`."
    return only(matches if reference else [], "entry", reference, hint)


def newest(store: Store, viewer: Visibility, selection: Selection, limit: int) -> list[KnowledgeEntry]:
    return _entries(store, _seen(viewer, selection), "1 ORDER BY seq DESC LIMIT ?", limit)


def recent(store: Store, viewer: Visibility, owner: str, limit: int) -> list[KnowledgeEntry]:
    """Within a window, so that an engagement which rules out most entries does not walk them all."""
    window = "SELECT seq FROM knowledge WHERE owner = ? AND status = 'active' ORDER BY seq DESC LIMIT 200"
    clause = f"seq IN ({window}) AND +kind NOT IN ('skill', 'principle') ORDER BY seq DESC LIMIT ?"
    return _entries(store, _seen(viewer), clause, owner, limit)


def titles(store: Store, viewer: Visibility, owner: str) -> list[tuple[str, str]]:
    """Id and title of an owner's newest entries."""
    window = f"SELECT seq FROM knowledge WHERE owner = ? AND status = 'active' ORDER BY seq DESC LIMIT {MOST_TITLES}"
    seen, parameters = _seen(viewer)
    select = f"""SELECT id, title FROM knowledge WHERE seq IN ({window}) AND +kind NOT IN ('skill', 'principle')
        AND {seen} ORDER BY seq DESC"""
    return store.execute(select, owner, *parameters).fetchall()


def principles(store: Store, viewer: Visibility, member_id: str | None) -> list[KnowledgeEntry]:
    """The team's first, and then those of one member or of all."""
    whose = f"owner IN (?, '{TEAM}')" if member_id else "? IS NULL"
    clause = f"{whose} AND kind = 'principle' AND status = 'active' ORDER BY member_id, seq"
    return _entries(store, _seen(viewer), clause, member_id)


def twins(store: Store, entry: KnowledgeEntry, status: Status) -> list[KnowledgeEntry]:
    """The other entries that say the same to the same runs. A proposed correction does more than that."""
    same = ("owner", "kind", "title", "body", "project_id", "domain", "counterpart", "activity")
    clause = " AND ".join(
        ["status = ?", "id != ?", "(supersedes IS NULL OR status = 'active')", *(f"{name} IS ?" for name in same)]
    )
    return store[KnowledgeEntry].where(clause, status, entry.id, *(getattr(entry, name) for name in same))


def skills(store: Store, viewer: Visibility) -> list[KnowledgeEntry]:
    return _entries(store, _seen(viewer), "kind = 'skill' AND status = 'active' ORDER BY name")


async def search_entries(
    store: Store, viewer: Visibility, words: str, limit: int, selection: Selection | None = None
) -> list[KnowledgeEntry]:
    """The best first. They are filtered twice, since an entry may be retracted during the search."""
    filter, seen = _seen(viewer, selection), _seen(viewer)
    ranked = await store.read_aside(lambda db: ENTRIES.search(db, words, viewer.owners, filter, limit))
    return [entry for seq in ranked for entry in _entries(store, seen, "seq = ?", seq)]


def any_active(store: Store) -> bool:
    return bool(store.value("SELECT 1 FROM knowledge WHERE status = 'active' LIMIT 1"))


def proposals(store: Store) -> list[KnowledgeEntry]:
    return store[KnowledgeEntry].where("status = 'proposed' ORDER BY seq LIMIT 1000")


def learnt_from(store: Store, source: str | None) -> list[KnowledgeEntry]:
    return store[KnowledgeEntry].where("source = ?", source)


def successor_of(store: Store, entry_id: str) -> str | None:
    found = store[KnowledgeEntry].first("supersedes = ? AND accepted_at IS NOT NULL", entry_id)
    return found.id if found else None


def owner_name(store: Store, entry: KnowledgeEntry) -> str:
    table = "members" if entry.member_id else "projects"
    return store.value(f"SELECT name FROM {table} WHERE id = ?", entry.owner) or entry.owner


def title_of_entry(store: Store, id: str) -> str:
    return str(store.value("SELECT title FROM knowledge WHERE id = ?", id))


def insert_entry(store: Store, entry: KnowledgeEntry, files: Iterable[SkillFile]) -> None:
    store[KnowledgeEntry].insert(entry)
    index_entry(store.db.conn, store.value("SELECT seq FROM knowledge WHERE id = ?", entry.id), entry)
    for file in files:
        store.execute("INSERT INTO skill_files VALUES (?, ?, ?, ?)", entry.id, file.path, file.executable, file.content)


def index_entry(db: sqlite3.Connection, seq: int, entry: KnowledgeEntry) -> None:
    ENTRIES.add(db, seq, entry.owner, f"{entry.name or ''} {entry.title}", entry.body)


def stored_files(db: sqlite3.Connection, entry_id: str) -> list[SkillFile]:
    rows = db.execute("SELECT path, executable, content FROM skill_files WHERE entry_id = ? ORDER BY path", (entry_id,))
    return [SkillFile(path, bool(executable), content) for path, executable, content in rows]


def carried(store: Store, member_id: str) -> list[tuple[str, float, str]]:
    """Each skill's name, its weight, and when it had that."""
    return store.execute("SELECT name, weight, at FROM skill_sets WHERE member_id = ?", member_id).fetchall()


def set_weight(store: Store, member_id: str, name: str, weight: float) -> None:
    store.execute("REPLACE INTO skill_sets VALUES (?, ?, ?, ?)", member_id, name, weight, stamp())


def carried_by_all_others(store: Store, member_id: str) -> list[str]:
    common = """SELECT name FROM knowledge WHERE kind = 'skill' AND status = 'active' AND NOT EXISTS (
        SELECT 1 FROM members WHERE id != ? AND retired_at IS NULL AND NOT EXISTS (
            SELECT 1 FROM skill_sets WHERE member_id = members.id AND skill_sets.name = knowledge.name))"""
    return [name for (name,) in store.execute(common, member_id)]


def record_offers(store: Store, run: Execution, ids: Iterable[str], via: str) -> None:
    now = stamp()
    rows = [(id, run.id, via, now) for id in ids]
    store.db.conn.executemany("INSERT OR IGNORE INTO knowledge_offers VALUES (?, ?, ?, ?)", rows)


def insert_use(store: Store, run: Execution, entry_id: str, via: str) -> bool:
    """False if the run has used it before."""
    insert = "INSERT OR IGNORE INTO knowledge_uses VALUES (?, ?, ?, ?)"
    return bool(store.execute(insert, entry_id, run.id, via, stamp()).rowcount)


def offered_entry(store: Store, run: Execution, id: str) -> KnowledgeEntry | None:
    """An entry that the run was given, whatever has become of it since."""
    given = "id = ?1 AND EXISTS (SELECT 1 FROM knowledge_offers WHERE entry_id = ?1 AND execution_id = ?2)"
    return store[KnowledgeEntry].first(given, id, run.id)


def briefed_with(store: Store, run: Execution) -> list[KnowledgeEntry]:
    return store[KnowledgeEntry].where("id IN (SELECT value FROM json_each(?)) ORDER BY seq", json.dumps(run.offered))


def used_in(store: Store, entry_id: str) -> list[str]:
    rows = store.execute("SELECT execution_id FROM knowledge_uses WHERE entry_id = ? ORDER BY at", entry_id)
    return [id for (id,) in rows]


def offers_of(store: Store, entry_id: str, limit: int) -> tuple[int, list[tuple[str, str, str, str | None]]]:
    """How many runs it reached; and run, way, time and way of use for those that used it, then for the latest."""
    pair = "USING (entry_id, execution_id) WHERE entry_id = ?"
    used = f"knowledge_uses uses CROSS JOIN knowledge_offers offers {pair}"
    unused = f"knowledge_offers offers LEFT JOIN knowledge_uses uses {pair} AND uses.via IS NULL"
    rows: list[tuple[str, str, str, str | None]] = []
    for source in (used, unused):
        select = f"SELECT execution_id, offers.via, offers.at, uses.via FROM {source} ORDER BY offers.at DESC LIMIT ?"
        rows += store.execute(select, entry_id, limit - len(rows))
    return store.value("SELECT count(*) FROM knowledge_offers WHERE entry_id = ?", entry_id), rows


def unseen_texts(db: sqlite3.Connection, reader: Execution, longest: int, longest_title: int) -> Iterator[str]:
    """Of the entries that are not the reader's to see, what the runs near it were given or proposed.

    That includes the titles that their briefs could list. Rows are read only as far as they are asked for.
    """
    others = """WITH RECURSIVE near(id) AS (
            SELECT value FROM json_each(?1) UNION SELECT tasks.id FROM tasks JOIN near ON parent_id = near.id),
        others AS (
            SELECT executions.id, member_id, project_id, started_at FROM near CROSS JOIN executions ON task_id = near.id
            WHERE member_id != ?2 OR project_id IS NOT ?3)"""
    unseen = "owner NOT IN (SELECT value FROM json_each(?5))"
    given = f"""{others} SELECT title, provenance, substr(body, 1, ?4) FROM knowledge
        WHERE (source IN (SELECT id FROM others)
            OR id IN (SELECT entry_id FROM knowledge_offers WHERE execution_id IN (SELECT id FROM others)))
        AND +{unseen}"""
    listed = f"""{others}, owners(owner) AS (SELECT member_id FROM others UNION SELECT project_id FROM others)
        SELECT substr(title, 1, ?4) FROM knowledge WHERE owner IN (SELECT owner FROM owners WHERE {unseen})
        AND accepted_at <= (SELECT max(started_at) FROM others)"""
    tasks, owners = json.dumps([reader.task_id, *reader.options.after]), json.dumps(Visibility(reader).owners)
    for select, length in ((given, longest), (listed, longest_title)):
        for row in db.execute(select, (tasks, reader.member_id, reader.project_id, length, owners)):
            yield from row


def _sessions(store: Store, member_id: str | None, clause: str, *parameters: object) -> list[Session]:
    return store[Session].where(f"{'member_id = ?' if member_id else '? IS NULL'} AND {clause}", member_id, *parameters)


def newest_sessions(store: Store, member_id: str | None, limit: int) -> list[Session]:
    return _sessions(store, member_id, "1 ORDER BY rowid DESC LIMIT ?", limit)


def find_session(store: Store, member_id: str | None, reference: str) -> Session:
    """By its id or its execution's, or the start of either."""
    column = "execution_id" if reference[:1] == "x" else "id"
    matches = _sessions(store, member_id, f"{column} >= ? AND {column} < ? || '~' LIMIT 5", reference, reference)
    return only(matches if reference else [], "session", reference, "See `vivactl session list`.")


def pending_sessions(store: Store, limit: int) -> list[Session]:
    return store[Session].where("pending LIMIT ?", limit)


def session_of_cli(store: Store, tool: str, cli_session: str) -> Session | None:
    return store[Session].first("cli_session = ? AND tool = ?", cli_session, tool)


def insert_passage(store: Store, session_id: str, text: str) -> None:
    added = store.execute("INSERT INTO passages (session_id, text) VALUES (?, ?)", session_id, text)
    index_passage(store.db.conn, added.lastrowid or 0, session_id, text)


def index_passage(db: sqlite3.Connection, seq: int, session_id: str, text: str) -> None:
    """The session's title goes with its first passage, since a CLI's stream does not repeat what it was asked."""
    owner, title = db.execute("SELECT member_id, title FROM sessions WHERE id = ?", (session_id,)).fetchone()
    (first,) = db.execute("SELECT min(seq) FROM passages WHERE session_id = ?", (session_id,)).fetchone()
    PASSAGES.add(db, seq, owner, title if seq == first else "", text)


def passages(store: Store, session_id: str, start: int, limit: int) -> list[tuple[int, str]]:
    select = "SELECT seq, text FROM passages WHERE session_id = ? AND seq >= ? ORDER BY seq LIMIT ?"
    return store.execute(select, session_id, start, limit).fetchall()


def best_passages(db: sqlite3.Connection, member_id: str | None, words: str) -> dict[str, tuple[int, str]]:
    """The best of each session, the best first. Many are searched, since most may be of one session."""
    filter: Filter = "coalesce(sessions.member_id = ?, 1)", [member_id]
    found: dict[str, tuple[int, str]] = {}
    for seq in PASSAGES.search(db, words, [member_id] if member_id else None, filter, 500):
        id, text = db.execute("SELECT session_id, text FROM passages WHERE seq = ?", (seq,)).fetchone()
        found.setdefault(id, (seq, text))
    return found


def events_of_run(store: Store, run: Execution, type: str) -> list[Event]:
    return store.journal.where("task_id = ? AND +type = ? AND execution_id = ? ORDER BY seq", run.task_id, type, run.id)


def requests(store: Store, member_id: str | None, task_id: str | None, limit: int) -> list[Event]:
    """The events that open episodes, newest first."""
    filters = {"task_id = ?": task_id, "+member_id = ?" if task_id else "member_id = ?": member_id}
    active = {clause: value for clause, value in filters.items() if value}
    clause = " AND ".join([*active, f"+{_REQUEST}" if active else _REQUEST])
    return store.journal.where(f"{clause} ORDER BY seq DESC LIMIT ?", *active.values(), limit)


def requests_named(store: Store, prefix: str) -> list[Event]:
    """Two at most."""
    named = f"{_REQUEST} AND json_extract(data, '$.id') BETWEEN ?1 AND ?1 || '~'"
    return store.journal.where(
        f"seq IN (SELECT seq FROM events INDEXED BY events_requests WHERE {named} LIMIT 2)", prefix
    )


def episode_events(store: Store, request: Event) -> list[Event]:
    own = """task_id = ?1 AND seq >= ?2 AND (json_extract(data, '$.id') = ?3
        OR execution_id = (SELECT id FROM executions WHERE dispatch_id = ?3)) ORDER BY seq"""
    return store.journal.where(own, request.task_id, request.seq, request.data["id"])


def member_events(store: Store, member_id: str, limit: int) -> list[Event]:
    """Its latest requests, and changes to itself, newest first."""
    lasting = f"member_id = ? AND (task_id IS NULL OR +{_REQUEST}) ORDER BY seq DESC LIMIT ?"
    return store.journal.where(lasting, member_id, limit)
