"""The pool. Its parts are built at their first use, so one machine alone imports none of them."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from vivad.api.call import Call, ChannelCaller
from vivad.api.command import handles
from vivad.model.errors import VivaError
from vivad.model.options import Arguments
from vivad.protocol import pool
from vivad.protocol.command import OneRun
from vivad.protocol.events import EventData, PoolJoined, PoolLeft, PoolStarted, PoolStopped
from vivad.system.component import component

if TYPE_CHECKING:
    from vivad.pool.first import FirstMachine
    from vivad.pool.guest.guests import Guests


@component
class PoolHandlers:
    first: Callable[[], "FirstMachine"]
    guests: Callable[[], "Guests"]

    @handles(pool.START)
    async def start(self, call: Call, args: pool.Start) -> pool.PoolView:
        files = {name: getattr(args, name) for name in ("temporal", "ca_file", "key_file")}
        args = replace(args, **{name: str(call.path(given)) for name, given in files.items() if given})
        await self.first().membership.start(self.first().temporal_for(args))
        return await self._record(call, PoolStarted())

    @handles(pool.ADD)
    async def add(self, call: Call, args: pool.Joining) -> pool.PoolView:
        await self.first().membership.add(args.name, args.key_file)
        return await self._record(call, PoolJoined(args.name))

    @handles(pool.REMOVE)
    async def remove(self, call: Call, args: pool.Leaving) -> pool.PoolView:
        first = self.first()
        if args.name not in first.membership.pool.machines:
            raise VivaError("NOT_FOUND", f"{args.name[:80]!r} is not in the pool", "See `vivactl pool status`.")
        async with first.cleared([args.name], args.force):
            await first.membership.remove(args.name)
        return await self._record(call, PoolLeft(args.name))

    @handles(pool.STOP)
    async def stop(self, call: Call, args: pool.Forced) -> pool.PoolView:
        first = self.first()
        async with first.cleared(list(first.membership.pool.machines), args.force):
            await first.membership.stop()
        return await self._record(call, PoolStopped())

    @handles(pool.STATUS)
    async def status(self, call: Call, args: Arguments) -> pool.PoolView:
        return await self.first().view()

    @handles(pool.GIVE_UP)
    async def give_up(self, call: Call, args: OneRun) -> pool.GivenUp:
        execution = call.execution(args.id)
        given_up = call.commit(lambda: pool.GivenUp(execution.id, self.first().give_up(execution)))
        await call.store.until(lambda: execution.settled, 30)
        return given_up

    @handles(pool.OFFERS)
    async def offers(self, call: Call, args: pool.OffersKnown) -> list[pool.Offer]:
        if not isinstance(call.caller, ChannelCaller):
            raise _not_for_people()
        self.first().membership.note_ports(args.ports)
        return await self.first().offers.open_offers(args.known, args.wait)

    @handles(pool.QUEUES)
    async def queues(self, call: Call, args: pool.QueuesKnown) -> pool.Queues:
        return await self.first().offers.queues(self._machine(call), args.version)

    @handles(pool.CLAIM)
    def claim(self, call: Call, args: pool.Claim) -> pool.Claimed:
        return self.first().offers.claim(self._machine(call), args.offer, call.actor)

    @handles(pool.GUEST)
    async def guest(self, call: Call, args: pool.ForGuests) -> dict[str, Any]:
        return await self.guests().answer(args.request)

    def _machine(self, call: Call) -> str:
        """The socket tells which it is."""
        if isinstance(call.caller, ChannelCaller) and (name := self.first().membership.machine_of(call.caller.channel)):
            return name
        raise _not_for_people()

    async def _record(self, call: Call, event: EventData) -> pool.PoolView:
        view = await self.first().view()

        def record() -> pool.PoolView:
            call.store.journal.append(event)
            return view

        return call.commit(record)


def _not_for_people() -> VivaError:
    return VivaError("INVALID", "that command is for the pool's own processes", "See `vivactl pool --help`.")
