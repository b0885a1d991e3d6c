"""The messages that wait for a target, and the one that is made of them."""

import time

from msgspec import Struct

from vivad.model.language import Language, colon, english, retold, speaking, tr
from vivad.model.record import local_time, seconds_of
from vivad.notify import queries
from vivad.store.store import Store

REPORT = "report"
LISTED = 8  # messages that a grouped message quotes
_LATE = 300  # seconds after which a message says when it was written
_ROUTINE = ("failure", "held", english("success"))  # many of these must not bury a question or a hold


class Message(Struct):
    title: str
    body: str
    tone: str  # one of Apprise's types


class Bundle(Struct):
    """A message, and the messages that it stands for: those of these kinds, up to `last`."""

    message: Message
    title: str  # in English, for the journal
    kinds: list[str]
    last: int
    parts: list[Message]  # those that it quotes, each by itself
    bare: Message  # in Viva's own words alone, which a service has no cause to refuse


def next_bundle(store: Store, target: str, language: Language = "en") -> Bundle | None:
    """A report goes by itself. All else that waits goes as one message."""
    with speaking(language):
        return _bundle(store, target)


def _bundle(store: Store, target: str) -> Bundle | None:
    groups = queries.waiting(store, target)
    if not groups:
        return None
    kinds = [REPORT] if REPORT in groups else sorted(groups, key=lambda kind: (kind in _ROUTINE, kind))
    total = sum(groups[kind][0] for kind in kinds)
    quoted: list[tuple[str, str, str]] = []
    for kind in kinds:
        quoted += queries.oldest(store, target, kind, LISTED - len(quoted))
    if total == 1:
        ((title, body, at),) = quoted
        body = _dated(body, at)
    else:
        counts = ", ".join(english(f"{kind.replace('_', ' ')} × {groups[kind][0]}") for kind in kinds)
        title = english(f"Viva: {total} updates ({counts})")
        rest = [tr("And {n} more: vivactl report", n=total - len(quoted))] if total > len(quoted) else []
        body = "\n\n".join([*(_dated(_abridged(body), at) for _, body, at in quoted), *rest])
    parts = [Message(retold(own_title), _dated(text, at), _tone(kinds)) for own_title, text, at in quoted]
    message = Message(retold(title), body, _tone(kinds))
    bare = Message(message.title, tr("This service did not take the text.") + "\n→ vivactl report", message.tone)
    return Bundle(message, title, kinds, max(groups[kind][1] for kind in kinds), parts, bare)


def _abridged(body: str) -> str:
    """Short enough to leave room for the others. The last line is the hint."""
    text, _, hint = body.rpartition("\n")
    return f"{text if len(text) <= 300 else text[:299] + '…'}\n{hint}"


def _dated(body: str, at: str) -> str:
    return colon(local_time(at), body) if time.time() - seconds_of(at) > _LATE else body


def _tone(kinds: list[str]) -> str:
    if "failure" in kinds or "schedule_failed" in kinds:
        return "failure"
    return "info" if kinds == [REPORT] else "success" if kinds == ["success"] else "warning"
