"""An episode is one dispatch, from request to outcome. It is read from the journal, and stored nowhere."""

from typing import Any

from vivad.model.errors import VivaError
from vivad.model.execution import Execution
from vivad.protocol.events import (
    DispatchCancelled,
    DispatchDropped,
    DispatchFailed,
    DispatchQueued,
    ExecutionFinished,
    ExecutionStarted,
    KnowledgeUsed,
)
from vivad.store.journal import Event
from vivad.store.store import Store

_REQUEST = "type = 'dispatch.queued'"


def requests(store: Store, member_id: str | None, task_id: str | None, limit: int) -> list[Event]:
    """The events that open episodes, newest first."""
    filters = {"task_id = ?": task_id, "+member_id = ?" if task_id else "member_id = ?": member_id}
    active = {clause: value for clause, value in filters.items() if value}
    clause = " AND ".join([*active, f"+{_REQUEST}" if active else _REQUEST])
    return store.journal.where(f"{clause} ORDER BY seq DESC LIMIT ?", *active.values(), limit)


def request_of(store: Store, dispatch_id: str) -> Event:
    id = "json_extract(data, '$.id')"
    select = f"SELECT seq FROM events INDEXED BY events_requests WHERE {_REQUEST} AND {id} BETWEEN ?1 AND ?1 || '~'"
    found = store.execute(f"{select} LIMIT 2", dispatch_id).fetchall()
    if len(found) != 1:
        cause = "fits more than one episode" if found else "is no episode"
        raise VivaError("NOT_FOUND", f"{dispatch_id[:80]!r} {cause}", "See `vivactl episode list`.")
    return store.journal.where("seq = ?", found[0][0])[0]


def episode(store: Store, request: Event) -> tuple[dict[str, Any], list[Event]]:
    """Its summary, and its events in order."""
    queued = request.decode(DispatchQueued)
    id = queued.id
    run = store[Execution].first("dispatch_id = ?", id)
    own = "task_id = ? AND seq >= ? AND (execution_id = ? OR json_extract(data, '$.id') = ?) ORDER BY seq"
    events = store.journal.where(own, request.task_id, request.seq, run and run.id, id)
    last = {event.type: event for event in events}
    started, finished = last.get(ExecutionStarted.type()), last.get(ExecutionFinished.type())
    dropped = last.get(DispatchFailed.type()) or last.get(DispatchCancelled.type())
    end = finished or dropped
    result = finished.decode(ExecutionFinished) if finished else None
    return {
        "id": id,
        "task_id": request.task_id,
        "title": store.task_title(request.task_id or ""),
        "execution_id": started and started.execution_id,
        "member_id": request.member_id,
        "member": store.member_name(request.member_id or ""),
        "request": queued.request,
        "engine": started and started.decode(ExecutionStarted).engine,
        "requested_at": request.at,
        "ended_at": end and end.at,
        "outcome": _outcome(result) if result else "not run" if dropped else "running" if started else "queued",
        "success": bool(result and result.success),
        "summary": (result.summary or None) if result else dropped and dropped.decode(DispatchDropped).reason,
        "cost_usd": result and result.cost_usd,
        "used": [event.decode(KnowledgeUsed).id for event in events if event.type == KnowledgeUsed.type()],
    }, events


def history(store: Store, member_id: str, limit: int) -> list[dict[str, Any]]:
    """A member's latest episodes and the changes to what it is, knows and carries, oldest first."""
    lasting = f"member_id = ? AND (task_id IS NULL OR +{_REQUEST}) ORDER BY seq DESC LIMIT ?"
    return [_moment(store, event) for event in reversed(store.journal.where(lasting, member_id, limit))]


def _moment(store: Store, event: Event) -> dict[str, Any]:
    data = event.data
    if event.type == DispatchQueued.type():
        told, _ = episode(store, event)
        return told | {"at": event.at, "type": "episode", "text": f"{told['outcome']}: {told['title']}"}
    if "from" in data and "to" in data:
        was, now = (", ".join(each) if isinstance(each, list) else each for each in (data["from"], data["to"]))
        text = f"from {was or 'none'} to {now or 'none'}"
    elif event.type.startswith("knowledge."):
        text = f"{data['kind']}: {store.value('SELECT title FROM knowledge WHERE id = ?', data['id'])}"
    else:
        text = ", ".join(str(value) for name, value in data.items() if name != "id" and value)
    return {"at": event.at, "type": event.type, "id": data.get("id"), "text": text, "data": data}


def _outcome(finished: ExecutionFinished) -> str:
    causes = list(dict.fromkeys(filter(None, (finished.failure_reason, *finished.attention))))
    return f"{finished.status} ({', '.join(causes)})" if causes else finished.status
