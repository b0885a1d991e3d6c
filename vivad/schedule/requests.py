"""A request comes to a trigger. It becomes one firing, however often and however late it is sent."""

import hashlib
import time
from collections import defaultdict, deque

from vivad.model.language import english
from vivad.model.redaction import redact
from vivad.model.settings import IMPORTED
from vivad.model.trigger import OnRequest
from vivad.protocol.events import TriggerRequested
from vivad.protocol.trigger import Presented, Receipt
from vivad.schedule import queries
from vivad.schedule.firing import new_firing, skip
from vivad.schedule.records import Firing, Schedule
from vivad.schedule.schedules import Schedules
from vivad.store.store import Store
from vivad.system.component import component

# In a minute, for one trigger. Those that its filters turn away are counted apart, so they cost the others nothing.
MOST_MATCHING = 60
MOST_FILTERED = 600


@component
class TriggerRequests:
    store: Store
    schedules: Schedules

    def __post_init__(self) -> None:
        self._recent: dict[tuple[str, bool], deque[float]] = defaultdict(deque)

    def earlier(self, trigger: Schedule, request: Presented) -> Firing | None:
        return queries.firing_for_request(self.store, trigger.id, **_marks(request))

    def take(self, trigger: Schedule, request: Presented) -> Receipt:
        """In the open transaction."""
        assert isinstance(trigger.rule, OnRequest)
        store, mismatch = self.store, trigger.rule.mismatch(request.event, request.payload)
        if not self._has_room(trigger, mismatch is None):
            return Receipt("too_many")
        delivery = request.delivery and "".join(filter(str.isprintable, redact(request.delivery, store.secrets)))
        reason = ", ".join(filter(None, (request.event or "a request", delivery and f"delivery {delivery[:80]}")))
        firing = new_firing(
            store, trigger, time.time(), outcome="ran", reason=reason, event=request.event, **_marks(request)
        )
        store.journal.append(TriggerRequested(trigger.id, trigger.name, firing.id, request.event, delivery))
        if mismatch:
            skip(store, firing, "filtered", mismatch)
        elif trigger.status == "paused":
            skip(store, firing, "paused", english("the trigger was paused"))
        elif store.settings[IMPORTED]:
            skip(store, firing, "paused", english("this home was imported and is still held"))
        else:
            self.schedules.carry_out(trigger, firing, request.payload)
        if firing.outcome == "skipped":
            return Receipt("skipped", firing.id, firing.cause)
        return Receipt("fired" if firing.task_id else "checking", firing.id)

    def _has_room(self, trigger: Schedule, matches: bool) -> bool:
        now, recent = time.monotonic(), self._recent[trigger.id, matches]
        while recent and recent[0] <= now - 60:
            recent.popleft()
        if room := len(recent) < (MOST_MATCHING if matches else MOST_FILTERED):
            recent.append(now)
        return room


def _marks(request: Presented) -> dict[str, str | None]:
    """A signature covers no header, so a signed request is known by its payload as well as by its id."""
    return {
        "delivery": hashlib.sha256(request.delivery.encode()).hexdigest() if request.delivery else None,
        "signed": hashlib.sha256(request.payload).hexdigest() if request.signed else None,
    }
