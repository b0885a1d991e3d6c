"""A request comes to a trigger. It starts one task at most, however often and however late it is sent."""

import hashlib
import time
from collections import defaultdict, deque
from itertools import takewhile

from vivad.model.language import english
from vivad.model.record import stamp
from vivad.model.redaction import redact
from vivad.model.schedule import Cause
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
_REASONS = 30  # the records that are looked through for one with the same reason


@component
class TriggerRequests:
    store: Store
    schedules: Schedules

    def __post_init__(self) -> None:
        self._recent: dict[tuple[str, bool], deque[float]] = defaultdict(deque)

    def earlier(self, trigger: Schedule, request: Presented) -> Firing | None:
        """The firing that makes this a repeat. What was skipped has not acted, and may once the cause is gone."""
        assert isinstance(trigger.rule, OnRequest)
        known = queries.firings_for_request(self.store, trigger.id, **_marks(request))
        for firing in known:
            if firing.outcome != "skipped" or firing.cause == "condition" or firing.event != request.event:
                return firing
        return known[0] if known and self._refusal(trigger, trigger.rule, request) else None

    def take(self, trigger: Schedule, request: Presented) -> Receipt:
        """In the open transaction."""
        assert isinstance(trigger.rule, OnRequest)
        store, refusal = self.store, self._refusal(trigger, trigger.rule, request)
        filtered = refusal[1] if refusal and refusal[0] == "filtered" else None
        if not (request.kept or self._has_room(trigger, not filtered)):
            return Receipt("too_many")
        # Under another event's name, which no signature covers, some would pass. Only those need to be remembered.
        remembered = not filtered or (request.signed and not trigger.rule.unmet(request.payload))
        if filtered and not remembered and (alike := self._alike(trigger, filtered)):
            store[Firing].update(alike, count=alike.count + 1, last_due_at=stamp())
            return Receipt("skipped", alike.id, alike.cause)
        for skipped in queries.firings_for_request(store, trigger.id, **_marks(request)):
            store[Firing].update(skipped, delivery=None, signed=None)
        delivery = request.delivery and "".join(filter(str.isprintable, redact(request.delivery, store.secrets)))
        reason = ", ".join(filter(None, (request.event or "a request", delivery and f"delivery {delivery[:80]}")))
        marks = _marks(request) if remembered else {}
        firing = new_firing(store, trigger, time.time(), outcome="ran", reason=reason, event=request.event, **marks)
        store.journal.append(TriggerRequested(trigger.id, trigger.name, firing.id, request.event, delivery))
        if refusal:
            skip(store, firing, *refusal)
        else:
            self.schedules.carry_out(trigger, firing, request.payload)
        if firing.outcome == "skipped":
            return Receipt("skipped", firing.id, firing.cause)
        return Receipt("fired" if firing.task_id else "checking", firing.id)

    def _refusal(self, trigger: Schedule, rule: OnRequest, request: Presented) -> tuple[Cause, str] | None:
        if mismatch := rule.mismatch(request.event, request.payload):
            return "filtered", mismatch
        if trigger.status == "paused":
            return "paused", english("the trigger was paused")
        if self.store.settings[IMPORTED]:
            return "paused", english("this home was imported and is still held")
        return None

    def _alike(self, trigger: Schedule, reason: str) -> Firing | None:
        """Between two firings, one record counts all that the filters turn away for one reason."""
        since = takewhile(lambda each: each.cause == "filtered", queries.history(self.store, trigger.id, _REASONS))
        return next((each for each in since if each.reason == reason), None)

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
