"""The append-only journal of events."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import msgspec

from vivad.model.execution import Dispatch, Execution
from vivad.model.record import stamp
from vivad.model.redaction import redact
from vivad.model.team import Actor, Member
from vivad.model.work import Task
from vivad.protocol.events import EventData
from vivad.protocol.journal import EventView
from vivad.store.transactions import Transactions

_Data = TypeVar("_Data", bound=EventData)
_TEXT_LIMIT = 4000
_TYPES = """WITH RECURSIVE types(name) AS (SELECT min(type) FROM events UNION ALL
    SELECT (SELECT min(type) FROM events WHERE type > name) FROM types WHERE name IS NOT NULL)
    SELECT name FROM types WHERE name GLOB ?"""


class Event(EventView):
    """Its `data` is as stored, since its type may be one that this release does not know."""

    def decode(self, declared: type[_Data]) -> _Data:
        return msgspec.convert(self.data, declared)


class Journal:
    def __init__(self, store: Transactions, secrets: Sequence[str]) -> None:
        self._store = store
        self._secrets = secrets
        self.on_append: list[Callable[[EventData], None]] = []

    def append(self, event: EventData, about: Execution | Dispatch | Task | Member | None = None) -> None:
        """Add an event to the open transaction. Its task, execution and member come from the record it is about."""
        assert self._store.db.conn.in_transaction, "an event belongs in the transaction of its change"
        data = msgspec.to_builtins(event)
        self._store.execute(
            "INSERT INTO events (type, at, actor, task_id, execution_id, member_id, data) VALUES (?, ?, ?, ?, ?, ?, ?)",
            data.pop("type"),
            stamp(),
            msgspec.json.encode(self._store.actor).decode(),
            about.id if isinstance(about, Task) else getattr(about, "task_id", None),
            about.id if isinstance(about, Execution) else None,
            about.id if isinstance(about, Member) else getattr(about, "member_id", None),
            msgspec.json.encode(_redacted(data, self._secrets)).decode(),
        )
        for listener in self.on_append:
            listener(event)

    def where(self, clause: str, *parameters: object) -> list[Event]:
        rows = self._store.execute(f"SELECT * FROM events WHERE {clause}", *parameters)
        return [
            Event(seq, type, at, msgspec.json.decode(actor, type=Actor), task, run, member, msgspec.json.decode(data))
            for seq, type, at, actor, task, run, member, data in rows
        ]

    def read(self, type: str | None, scope: dict[str, object], limit: int, after: int | None = None) -> list[Event]:
        """The last events, or the first ones after `after`; oldest first. `type` may hold wildcards."""
        filters = {clause: value for clause, value in scope.items() if value is not None}
        if type is None:
            ways = [filters]
        elif filters:  # The task's index is the narrower one.
            ways = [filters | {"+type GLOB ?": type}]
        else:  # Each type's entries are in order in the index, and a family's together are not.
            ways = [{"type = ?": name} for (name,) in self._store.execute(_TYPES, type)]
        order = "DESC" if after is None else "ASC"
        numbers = []
        for way in ways:
            sql = f"SELECT seq FROM events WHERE {' AND '.join([*way, 'seq > ?'])} ORDER BY seq {order} LIMIT ?"
            numbers += [seq for (seq,) in self._store.execute(sql, *way.values(), after or 0, limit)]
        chosen = sorted(numbers, reverse=after is None)[:limit]
        return self.where("seq IN (SELECT value FROM json_each(?)) ORDER BY seq", str(chosen))

    @property
    def last(self) -> int:
        return self._store.value("SELECT max(seq) FROM events") or 0


def _redacted(value: Any, secrets: Sequence[str]) -> Any:
    if isinstance(value, str):
        return redact(value, secrets)[:_TEXT_LIMIT]
    if isinstance(value, dict):
        return {key: _redacted(item, secrets) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_redacted(item, secrets) for item in value]
    return value
