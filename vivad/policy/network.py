"""Work waits while its engine's proxy or service is out of reach.

An address that the owner set is tried before a run starts. A CLI's built-in one is Viva's inference, and a wrong one
would hold work for ever. So until a run has been seen to connect to it, it is tried only on suspicion: after the
machine has slept, or a run could not connect.
"""

import asyncio
import time
from functools import partial

from vivad.agents.members import Members, ResolvedMember
from vivad.model.execution import Dispatch
from vivad.model.language import english
from vivad.model.notice import NextStep
from vivad.policy import queries
from vivad.policy.addresses import Addresses
from vivad.policy.holds import Holds
from vivad.policy.route import Hop, answers, hop_of
from vivad.runs.queue import Queue
from vivad.runs.watchdog import FROZEN
from vivad.store.store import Store
from vivad.system.alarms import clock_skew
from vivad.system.background import Background
from vivad.system.component import component

FRESH = 2.0  # seconds for which an answer stands
WAIVED = 3600.0  # or the owner's word
SLOWEST_RETRY = 10.0
TELL_AFTER = 300.0


@component
class Network:
    store: Store
    environ: dict[str, str]
    background: Background
    addresses: Addresses
    holds: Holds
    members: Members
    queue: Queue

    def __post_init__(self) -> None:
        self.down: dict[str, Hop] = {}  # by engine, as are the rest
        self._trusted: dict[str, float] = {}  # until when, on the wall clock
        self._skews: dict[str, float] = {}  # at the last answer
        self._first_skew = clock_skew()

    def waive(self, engine_id: str) -> bool:
        """In the open transaction: let its work start although nothing answers."""
        if engine_id not in self.down:
            return False
        self.addresses.forget(engine_id)
        self._trust(engine_id, WAIVED)
        return True

    def why_wait(self, dispatch: Dispatch) -> str | None:
        assignee = (
            self.members.of(dispatch) if self.down and not (dispatch.options.interactive or dispatch.machine) else None
        )
        hop = self.down.get(assignee.engine.id) if assignee else None
        return english(f"waiting for the network: {hop} is unreachable") if hop else None

    async def preflight(self, dispatch: Dispatch) -> bool:
        assignee = None if dispatch.options.interactive or dispatch.machine else self.members.of(dispatch)
        if assignee is None or not (assignee.worker.reader or assignee.engine.endpoint):
            return True
        if self._trusted.get(assignee.engine.id, 0) > time.time() or (hop := await self._dead_hop(assignee)) is None:
            return True
        if assignee.engine.id not in self.down:
            self.background.spawn(self._await_return(assignee.engine.id))
        self.down[assignee.engine.id] = hop
        return False

    async def _dead_hop(self, assignee: ResolvedMember) -> Hop | None:
        hop = await asyncio.to_thread(hop_of, assignee.worker, assignee.engine, self.environ)
        if hop and self._worth_trying(assignee, hop) and not await answers(hop):
            return hop
        self._trust(assignee.engine.id, FRESH)
        return None

    def _worth_trying(self, assignee: ResolvedMember, hop: Hop) -> bool:
        if not hop.inferred or self.addresses.known(assignee.engine.id, hop):
            return True
        holds = self.holds.on(assignee.engine.account_id, assignee.engine.model)
        slept = clock_skew() - self._skews.get(assignee.engine.id, self._first_skew) > FROZEN
        return slept or any(hold.reason == "network_unreachable" for hold in holds)

    def _trust(self, engine_id: str, seconds: float) -> None:
        self._trusted[engine_id], self._skews[engine_id] = time.time() + seconds, clock_skew()
        if self.down.pop(engine_id, None):
            self.queue.wake()

    async def _await_return(self, engine_id: str) -> None:
        subject = f"network:{engine_id}"
        began, told = time.monotonic(), False
        try:
            while True:
                await asyncio.sleep(min(0.5 + (time.monotonic() - began) / 4, SLOWEST_RETRY))
                assignee = self._waiting_for(engine_id)
                if engine_id not in self.down or assignee is None or (hop := await self._dead_hop(assignee)) is None:
                    break
                if not told and time.monotonic() - began > TELL_AFTER:
                    told, text = True, english(f"Work for engine {engine_id} waits, since {hop} is unreachable.")
                    step = NextStep("resume_account", engine_id, english("Check the network. To start it anyway:"))
                    await self.store.persist(partial(self.store.notices.post, subject, "hold", text, step))
        finally:
            self.down.pop(engine_id, None)
        self.queue.wake()
        await self.store.persist(partial(self.store.notices.clear, subject))

    def _waiting_for(self, engine_id: str) -> ResolvedMember | None:
        assignees = map(self.members.of, self.queue.all())
        return next((assignee for assignee in assignees if assignee and assignee.engine.id == engine_id), None)

    def forget_notices(self) -> None:
        with self.store.transaction():
            queries.clear_network_notices(self.store)
