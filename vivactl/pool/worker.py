"""On each other machine: takes offers from Temporal, and claims them at the first machine. It starts nothing itself."""

import asyncio
from collections import OrderedDict

from temporalio import activity
from temporalio.client import Client as Temporal
from temporalio.worker import (
    CustomSlotSupplier,
    FixedSizeSlotSupplier,
    PollerBehaviorSimpleMaximum,
    SlotMarkUsedContext,
    SlotPermit,
    SlotReleaseContext,
    SlotReserveContext,
    Worker,
    WorkerTuner,
)

from vivactl.channel import Ready, serve
from vivactl.client import Client
from vivactl.pool.temporal import CLAIM as CLAIM_ACTIVITY
from vivactl.pool.temporal import connect, run_until_failure
from vivad.protocol.command import Args, Command, Reply
from vivad.protocol.pool import CLAIM, QUEUES, WORKER, Claim, Queues, QueuesKnown, WorkerConfig

_MOST_QUEUES = 32  # that are kept ready while they hold no offer


class Room(CustomSlotSupplier):
    """A task queue is polled only while the first machine says that this one has room for what is in it.

    It is not polled again until the last claim is over, since that may have taken the last slot.
    """

    def __init__(self) -> None:
        self.open, self._turn, self._loop = asyncio.Event(), asyncio.Lock(), asyncio.get_running_loop()

    async def reserve_slot(self, ctx: SlotReserveContext) -> SlotPermit:
        await self._turn.acquire()
        try:
            await self.open.wait()
        except asyncio.CancelledError:
            self._turn.release()
            raise
        return SlotPermit()

    def try_reserve_slot(self, ctx: SlotReserveContext) -> SlotPermit | None:
        return None

    def mark_slot_used(self, ctx: SlotMarkUsedContext) -> None:
        pass

    def release_slot(self, ctx: SlotReleaseContext) -> None:
        self._loop.call_soon_threadsafe(self._turn.release)


class Taker:
    def __init__(self, temporal: Temporal, claims: str) -> None:
        self._temporal, self._claims = temporal, claims
        self._queues: OrderedDict[str, tuple[Room, Worker]] = OrderedDict()
        self._version, self._workers = -1, asyncio.TaskGroup()

    async def follow_queues(self) -> None:
        async with self._workers:
            while True:
                self._take_note(await self._ask(QUEUES, QueuesKnown(version=self._version)))

    @activity.defn(name=CLAIM_ACTIVITY)
    async def claim(self, offer: str) -> bool:
        """False: it is still to be had, by another."""
        claimed = await self._ask(CLAIM, Claim(offer=offer))
        self._take_note(claimed.queues)
        return claimed.answer != "later"

    def _take_note(self, queues: Queues) -> None:
        if queues.version <= self._version:  # Answers may overtake each other.
            return
        self._version = queues.version
        for name in queues.names:
            if name not in self._queues:
                self._queues[name] = (room := Room(), worker := self._worker(name, room))
                self._workers.create_task(worker.run())
            self._queues.move_to_end(name)
        for name, (room, _) in self._queues.items():
            room.open.set() if name in queues.names else room.open.clear()
        while len(self._queues) > len(queues.names) + _MOST_QUEUES:
            _, (_, oldest) = self._queues.popitem(last=False)
            self._workers.create_task(oldest.shutdown())

    def _worker(self, queue: str, room: Room) -> Worker:
        few = FixedSizeSlotSupplier(2)
        tuner = WorkerTuner.create_composite(
            workflow_supplier=few, activity_supplier=room, local_activity_supplier=few, nexus_supplier=few
        )
        return Worker(
            self._temporal,
            task_queue=queue,
            activities=[self.claim],
            tuner=tuner,
            activity_task_poller_behavior=PollerBehaviorSimpleMaximum(1),
        )

    async def _ask(self, command: Command[Args, Reply], args: Args) -> Reply:
        def ask() -> Reply:
            with Client(self._claims, patience=0) as client:
                return client.ask(command, args)

        return await asyncio.to_thread(ask)


async def work(config: WorkerConfig, ready: Ready) -> None:
    temporal = await connect(config.temporal, config.temporal.address or "temporal:7233", config.door)
    ready()
    await Taker(temporal, config.claims).follow_queues()


if __name__ == "__main__":
    serve(WORKER, lambda config, ready: run_until_failure(work(config, ready)))
