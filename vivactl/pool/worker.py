"""On each other machine: takes offers from Temporal, and claims them at the first machine. It starts nothing itself."""

import asyncio
from collections import OrderedDict

from temporalio import activity
from temporalio.client import Client as Temporal
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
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
from vivad.protocol.pool import CLAIM, QUEUES, WORKER, Claim, QueuesKnown, WorkerConfig

_MOST_QUEUES = 32  # that are kept ready while they hold no offer


class Room(CustomSlotSupplier):
    """A task queue is polled only while the first machine says that this one has room for what is in it."""

    def __init__(self) -> None:
        self.open = asyncio.Event()

    async def reserve_slot(self, ctx: SlotReserveContext) -> SlotPermit:
        await self.open.wait()
        return SlotPermit()

    def try_reserve_slot(self, ctx: SlotReserveContext) -> SlotPermit | None:
        return None

    def mark_slot_used(self, ctx: SlotMarkUsedContext) -> None:
        pass

    def release_slot(self, ctx: SlotReleaseContext) -> None:
        pass


class Taker:
    def __init__(self, temporal: Temporal, claims: str) -> None:
        self._temporal, self._claims = temporal, claims
        self._queues: OrderedDict[str, tuple[Room, Worker]] = OrderedDict()

    async def follow_queues(self) -> None:
        known = None
        async with asyncio.TaskGroup() as workers:
            while True:
                known = await self._ask(QUEUES, QueuesKnown(known=known))
                for name in known:
                    if name not in self._queues:
                        self._queues[name] = (room := Room(), worker := self._worker(name, room))
                        workers.create_task(worker.run())
                    self._queues.move_to_end(name)
                for name, (room, _) in self._queues.items():
                    room.open.set() if name in known else room.open.clear()
                while len(self._queues) > len(known) + _MOST_QUEUES:
                    workers.create_task(self._queues.popitem(last=False)[1][1].shutdown())

    @activity.defn(name=CLAIM_ACTIVITY)
    async def claim(self, offer: str) -> None:
        if (await self._ask(CLAIM, Claim(offer=offer))).answer == "later":
            raise ApplicationError("no room", category=ApplicationErrorCategory.BENIGN)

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
