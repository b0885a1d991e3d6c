"""An episode is one dispatch, from request to outcome. It is read from the journal, and stored nowhere."""

from typing import Any

from msgspec.structs import asdict

from vivad.knowledge import queries
from vivad.protocol.episode import Episode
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


def episode(store: Store, request: Event) -> tuple[Episode, list[Event]]:
    """Its summary, and its events in order."""
    queued, events = request.decode(DispatchQueued), queries.episode_events(store, request)
    last = {event.type: event for event in events}
    started, finished = last.get(ExecutionStarted.type()), last.get(ExecutionFinished.type())
    dropped = last.get(DispatchFailed.type()) or last.get(DispatchCancelled.type())
    end = finished or dropped
    result = finished.decode(ExecutionFinished) if finished else None
    return Episode(
        id=queued.id,
        task_id=request.task_id,
        title=store.task_title(request.task_id or ""),
        execution_id=started.execution_id if started else None,
        member_id=request.member_id,
        member=store.member_name(request.member_id or ""),
        request=queued.request,
        engine=started.decode(ExecutionStarted).engine if started else None,
        requested_at=request.at,
        ended_at=end.at if end else None,
        outcome=_outcome(result) if result else "not run" if dropped else "running" if started else "queued",
        success=bool(result and result.success),
        summary=(result.summary or None) if result else dropped.decode(DispatchDropped).reason if dropped else None,
        cost_usd=result.cost_usd if result else None,
        used=[event.decode(KnowledgeUsed).id for event in events if event.type == KnowledgeUsed.type()],
    ), events


def history(store: Store, member_id: str, limit: int) -> list[dict[str, Any]]:
    """A member's latest episodes and the changes to what it is, knows and carries, oldest first."""
    return [_moment(store, event) for event in reversed(queries.member_events(store, member_id, limit))]


def _moment(store: Store, event: Event) -> dict[str, Any]:
    data = event.data
    if event.type == DispatchQueued.type():
        told, _ = episode(store, event)
        return asdict(told) | {"at": event.at, "type": "episode", "text": f"{told.outcome}: {told.title}"}
    if "from" in data and "to" in data:
        was, now = (", ".join(each) if isinstance(each, list) else each for each in (data["from"], data["to"]))
        text = f"from {was or 'none'} to {now or 'none'}"
    elif event.type.startswith("knowledge."):
        text = f"{data['kind']}: {queries.title_of_entry(store, data['id'])}"
    else:
        text = ", ".join(str(value) for name, value in data.items() if name != "id" and value)
    return {"at": event.at, "type": event.type, "id": data.get("id"), "text": text, "data": data}


def _outcome(finished: ExecutionFinished) -> str:
    causes = list(dict.fromkeys(filter(None, (finished.failure_reason, *finished.attention))))
    return f"{finished.status} ({', '.join(causes)})" if causes else finished.status
