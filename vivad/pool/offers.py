"""What this machine cannot start is offered through Temporal, and goes to the machine whose worker claims it."""

import asyncio
import hashlib
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import Literal, NamedTuple

from vivad.agents.members import Members
from vivad.channels.channels import Channels
from vivad.model.execution import Dispatch
from vivad.model.language import english
from vivad.model.record import random_id
from vivad.model.team import Actor
from vivad.model.where import ANY, HERE
from vivad.policy.memory import MemoryGuard
from vivad.pool.members import Membership
from vivad.pool.placement import Placement, at
from vivad.protocol.events import DispatchClaimed
from vivad.protocol.pool import KEEPER, OFFER_SECONDS, Claimed, Offer, Queues
from vivad.runs.queue import Queue
from vivad.store.store import Store
from vivad.system.alarms import Alarms
from vivad.system.component import component

_HOLD = 50.0  # seconds for which a question waits for news
_UNCLAIMED = 0.5  # or less, while the keeper has an offer to see to


class _Open(NamedTuple):
    offer: Offer
    dispatch: Dispatch
    lapses: float
    takers: list[str]


@component
class Offers:
    """There are never more offers than free slots, so the queue's order holds and Temporal keeps no backlog."""

    store: Store
    alarms: Alarms
    channels: Channels
    members: Members
    membership: Membership
    memory_guard: MemoryGuard
    placement: Placement
    queue: Queue

    def __post_init__(self) -> None:
        self._open: dict[str, _Open] = {}  # by dispatch
        self._queues: defaultdict[str, Queues] = defaultdict(Queues)  # by machine
        self._news = asyncio.Event()

    def __len__(self) -> int:
        return len(self._open)

    def review(self) -> None:
        """After each pass of the queue."""
        free = {name: slots for name in self.membership.links if (slots := self.placement.free_slots(name)) > 0}
        before, self._open, left, now = self._open, {}, dict(free), time.time()
        for dispatch in self.queue.waiting:
            if not any(left.values()):
                break
            if dispatch.options.on in (None, HERE) or self.queue.standstill(dispatch):
                continue
            takers = [name for name in free if not self.queue.obstacle(at(dispatch, name))]
            if takers and left[roomiest := max(takers, key=left.__getitem__)]:
                left[roomiest] -= 1
                known = before.get(dispatch.id)
                if not (known and known.lapses > now):
                    known = _Open(
                        Offer(random_id("", 12), self._queue_for(dispatch)), dispatch, now + OFFER_SECONDS, []
                    )
                self._open[dispatch.id] = known._replace(takers=takers)
        if self._open:
            self.alarms.set("pool", min(each.lapses for each in self._open.values()) + 0.01, self.queue.wake)
        self._announce()

    def explain(self, dispatch: Dispatch) -> str | None:
        if dispatch.options.on in (None, HERE):
            return None
        if offered := self._open.get(dispatch.id):
            down = self.channels.problems.get(KEEPER.name)
            takers = ", ".join(offered.takers)
            return english(f"offered to {takers}, but {down.problem}") if down else english(f"offered to {takers}")
        target = self.placement.target(dispatch)
        causes = {
            name: self.queue.why_not_here(at(dispatch, None))
            if name == HERE
            else self.queue.standstill(dispatch) or self.queue.obstacle(at(dispatch, name))
            for name in ([HERE, *self.membership.links] if target == ANY else [target])
        }
        if not all(causes.values()):
            return english("next to start")
        first = next(iter(causes.values()))
        if {self.queue.why_not_here(at(dispatch, None)), *causes.values()} == {first}:  # It is none of a machine's.
            return first
        each = "; ".join(english(f"{name}: {cause}") for name, cause in causes.items())
        return english(f"waiting for the pool: {each}")

    async def open_offers(self, known: list[str], wait: bool) -> list[Offer]:
        """Once there is one that is not `known`, or else soon if any is."""

        def has_news() -> bool:
            return not wait or any(each.offer.id not in known for each in self._open.values())

        await self._until(has_news, _UNCLAIMED if known else _HOLD)
        return [each.offer for each in self._open.values()]

    async def queues(self, machine: str, version: int) -> Queues:
        """Once they are of another version."""
        await self._until(lambda: self._queues[machine].version != version)
        return self._queues[machine]

    def claim(self, machine: str, offer_id: str, actor: Actor) -> Claimed:
        """An id is good for one claim, and only while the request still waits."""
        dispatch = next((each.dispatch for each in self._open.values() if each.offer.id == offer_id), None)
        answer: Literal["taken", "gone", "later"] = "taken"
        if dispatch is None or dispatch.phase != "queued" or dispatch.id not in self.queue:
            answer = "gone"
        elif self.queue.standstill(dispatch) or self.queue.obstacle(claimed := at(dispatch, machine)):
            answer = "later"
        else:
            with self.store.transaction(actor):
                self.store[Dispatch].update(dispatch, spec=claimed.spec)
                self.store.journal.append(DispatchClaimed(dispatch.id, machine), dispatch)
            self.queue.begin(dispatch)
        if answer != "gone":
            self.queue.admit()
        return Claimed(answer, self._queues[machine])

    def _queue_for(self, dispatch: Dispatch) -> str:
        """One for each engine, place and size of memory, so that a machine can take all of a queue or none."""
        assignee, size = self.members.of(dispatch), self.memory_guard.expected(dispatch) >> 28
        kind = repr((assignee and assignee.engine.id, self.placement.target(dispatch), size.bit_length()))
        return f"viva-{self.membership.pool.id}-{hashlib.sha256(kind.encode()).hexdigest()[:12]}"

    def _announce(self) -> None:
        for machine in self.membership.links:
            names = sorted({each.offer.queue for each in self._open.values() if machine in each.takers})
            if names != (known := self._queues[machine]).names:
                self._queues[machine] = Queues(known.version + 1, names)
        self._news.set()
        self._news.clear()

    async def _until(self, condition: Callable[[], bool], seconds: float = _HOLD) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not condition():
                    await self._news.wait()
