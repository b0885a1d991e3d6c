"""A recovered session: a transcript that belongs to one member, kept in passages that can be searched."""

import sqlite3
from collections.abc import Iterator
from typing import ClassVar

from vivad.knowledge.index import PASSAGES
from vivad.knowledge.visibility import Visibility
from vivad.model.record import Record
from vivad.store.store import Store
from vivad.store.table import only

PASSAGE = 2000  # characters
LONGEST_SESSION = 2_000_000  # characters, after which no more of a transcript is kept


class Session(Record, kw_only=True):
    table: ClassVar[str] = "sessions"
    letter: ClassVar[str] = "e"

    member_id: str
    tool: str
    execution_id: str | None = None  # None: it was imported
    cli_session: str | None = None
    source: str | None = None  # the file that it was imported from
    title: str
    started_at: str
    offset: int = 0  # how many bytes of its file have been read
    length: int = 0  # how many characters are kept
    pending: bool = False  # a run's, that is yet to be read


def visible_sessions(store: Store, sight: Visibility, clause: str, *parameters: object) -> list[Session]:
    seen, given = sight.sessions()
    return store[Session].where(f"{seen} AND {clause}", *given, *parameters)


def find_session(store: Store, sight: Visibility, reference: str) -> Session:
    """By its id or its execution's, or the start of either."""
    column = "execution_id" if reference[:1] == "x" else "id"
    matches = visible_sessions(store, sight, f"{column} >= ? AND {column} < ? || '~' LIMIT 5", reference, reference)
    return only(matches if reference else [], "session", reference, "See `vivactl session list`.")


def extend(store: Store, session: Session, text: str, offset: int) -> None:
    """In the open transaction: keep more of a transcript, which is now read up to `offset`."""
    for passage in _passages(text):
        added = store.execute("INSERT INTO passages (session_id, text) VALUES (?, ?)", session.id, passage)
        index_passage(store.db.conn, added.lastrowid or 0, session.id, passage)
    store[Session].update(session, offset=offset, length=session.length + len(text))


def index_passage(db: sqlite3.Connection, seq: int, session_id: str, text: str) -> None:
    """The session's title goes with its first passage, since a CLI's stream does not repeat what it was asked."""
    owner, title = db.execute("SELECT member_id, title FROM sessions WHERE id = ?", (session_id,)).fetchone()
    (first,) = db.execute("SELECT min(seq) FROM passages WHERE session_id = ?", (session_id,)).fetchone()
    PASSAGES.add(db, seq, owner, title if seq == first else "", text)


def _passages(text: str) -> Iterator[str]:
    start = 0
    while start < len(text):
        end = start + PASSAGE
        if end < len(text):  # between lines if it can be, or else between words
            end = text.rfind("\n", end - PASSAGE // 2, end) + 1 or text.rfind(" ", end - 100, end) + 1 or end
        yield text[start:end]
        start = end
