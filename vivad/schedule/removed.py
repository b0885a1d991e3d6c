"""A removed schedule's firings outlive it, and the journal knows its name."""

from vivad.store.journal import Event
from vivad.store.store import Store

_NAMED = "type = 'schedule.removed' AND ?1 IN (json_extract(data, '$.id'), json_extract(data, '$.name'))"


def removal_of(store: Store, reference: str) -> Event | None:
    """The last removal of a schedule of this id or name."""
    return next(iter(store.journal.where(f"{_NAMED} ORDER BY seq DESC LIMIT 1", reference)), None)
