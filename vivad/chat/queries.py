"""The SQL of the chats' messages."""

import os
import time
from typing import Literal, NamedTuple

from vivad.model.notice import Notice
from vivad.protocol.chat import Incoming, Received
from vivad.store.store import Store

KEPT_SECONDS = 30 * 86400
Kind = Literal["response", "question", "notice"]
_UNSENT = "service = ? AND sent_at IS NULL"
_STANDS = "EXISTS (SELECT 1 FROM notices WHERE id = subject AND at = posted_at)"
_PACED = f"{_UNSENT} AND paced AND NOT more AND kind = ?"


class Letter(NamedTuple):
    key: str
    kind: Kind
    text: str
    subject: str | None
    posted_at: str | None
    more: int


_LETTER = f"SELECT {', '.join(Letter._fields)} FROM chat_outbox"


def receive(store: Store, service: str, message: Received) -> bool:
    """False if it is a repeat."""
    store.execute("DELETE FROM chat_inbox WHERE sent_at < ? AND text IS NULL", time.time() - KEPT_SECONDS)
    values = (service, message.id, message.text, message.reply_to, message.sent_at)
    return store.execute("INSERT OR IGNORE INTO chat_inbox VALUES (NULL, ?, ?, ?, ?, ?)", *values).rowcount > 0


def unsettled(store: Store, service: str, after: int) -> list[Incoming]:
    sql = """SELECT seq, id, text, reply_to, sent_at FROM chat_inbox
        WHERE service = ? AND seq > ? AND text IS NOT NULL ORDER BY seq LIMIT 20"""
    return [Incoming(*row) for row in store.execute(sql, service, after)]


def settle(store: Store, service: str, seq: int) -> bool:
    sql = "UPDATE chat_inbox SET text = NULL WHERE seq = ? AND service = ? AND text IS NOT NULL"
    return store.execute(sql, seq, service).rowcount > 0


def put(
    store: Store, service: str, kind: Kind, text: str, notice: Notice | None = None, paced: bool = False, more: int = 0
) -> None:
    about = (notice.id, notice.at) if notice else (None, None)
    if notice:
        store.execute(f"DELETE FROM chat_outbox WHERE {_UNSENT} AND subject = ? AND posted_at = ?", service, *about)
    sql = "INSERT INTO chat_outbox VALUES (?, ?, ?, ?, ?, ?, ?, ?, NULL, NULL)"
    store.execute(sql, os.urandom(16).hex(), service, kind, text, *about, paced, more)


def was_sent(store: Store, service: str, notice: Notice, since: float) -> bool:
    sql = "SELECT 1 FROM chat_outbox WHERE service = ? AND subject = ? AND text = ? AND +sent_at > ?"
    return bool(store.value(sql, service, notice.id, notice.text, since))


def count_unsent(store: Store, service: str) -> int:
    return int(
        store.value(f"SELECT count(*) FROM chat_outbox WHERE {_UNSENT} AND (subject IS NULL OR {_STANDS})", service)
    )


def drop_outdated(store: Store, service: str) -> None:
    store.execute(f"DELETE FROM chat_outbox WHERE {_UNSENT} AND subject IS NOT NULL AND NOT {_STANDS}", service)


def first_unpaced(store: Store, service: str) -> Letter | None:
    return _letter(store, f"{_UNSENT} AND (NOT paced OR more) ORDER BY rowid", service)


def first_paced(store: Store, service: str, kind: Kind) -> Letter | None:
    return _letter(store, f"{_PACED} ORDER BY rowid", service, kind)


def drop_paced(store: Store, service: str, kind: Kind) -> int:
    return store.execute(f"DELETE FROM chat_outbox WHERE {_PACED}", service, kind).rowcount


def paced_since(store: Store, service: str, kind: Kind, since: float) -> list[float]:
    sql = "SELECT sent_at FROM chat_outbox WHERE service = ? AND sent_at BETWEEN ? AND ? AND paced AND kind = ?"
    return sorted(at for (at,) in store.execute(sql, service, since, time.time(), kind))


def mark_sent(store: Store, service: str, key: str, message_id: str) -> bool:
    now = time.time()
    store.execute(
        f"DELETE FROM chat_outbox WHERE service = ? AND sent_at < ? AND NOT {_STANDS}", service, now - KEPT_SECONDS
    )
    sql = f"""UPDATE chat_outbox SET sent_at = ?, message_id = ?, text = iif(kind = 'notice', text, '')
        WHERE key = ? AND {_UNSENT}"""
    return store.execute(sql, now, message_id, key, service).rowcount > 0


def sent_as(store: Store, service: str, message_id: str) -> Letter | None:
    return _letter(store, "service = ? AND message_id = ?", service, message_id)


def open_questions(store: Store, service: str) -> list[Notice]:
    """Those that the chat has gone longest without come first."""
    last_told = "(SELECT max(+sent_at) FROM chat_outbox WHERE service = ? AND subject = notices.id)"
    return store[Notice].where(f"kind = 'question' ORDER BY {last_told}, at", service)


def forget(store: Store, service: str) -> None:
    for table in ("chat_inbox", "chat_outbox"):
        store.execute(f"DELETE FROM {table} WHERE service = ?", service)


def _letter(store: Store, clause: str, *parameters: object) -> Letter | None:
    row = store.execute(f"{_LETTER} WHERE {clause} LIMIT 1", *parameters).fetchone()
    return Letter(*row) if row else None
