"""`land` and `deliver` across two machines: the part of the one that has the tasks, and of the one that takes them."""

from collections import defaultdict
from functools import partial

from msgspec import to_builtins

from vivad.api.call import Call
from vivad.api.command import handles
from vivad.api.handlers.github import GithubHandlers
from vivad.api.handlers.land import LandHandlers, check_landing
from vivad.delivery import queries
from vivad.delivery.changesets import Changeset
from vivad.delivery.delivery import Deliveries
from vivad.delivery.landing import Landings
from vivad.delivery.offering import origin_of, shipments_in, tested_parcels, untested_parcel
from vivad.delivery.receiving import Receiving
from vivad.delivery.records import Shipment, delivered_by_task
from vivad.model.errors import VivaError
from vivad.model.work import Task
from vivad.protocol import homeward
from vivad.protocol.github import Delivered, DeliveredTask
from vivad.protocol.homeward import Concluded, Conclusion, Offer, Order, Receipt, Shipped, Shipping, Wanted
from vivad.protocol.land import Landed, LandedTask, Landing, LeftTask
from vivad.store.store import Store
from vivad.system.component import component
from vivad.terminals.interactive import Interactive


@component
class OfferingHandlers:
    store: Store
    deliveries: Deliveries
    github: GithubHandlers
    interactive: Interactive
    land: LandHandlers
    landings: Landings

    @handles(homeward.OFFER)
    async def offer(self, call: Call, args: Wanted) -> Offer:
        order, rest = args.order, Landed(args.order.dry_run, [], [], [], [])
        async with self.deliveries.turn:
            changesets = self._of_copies(await self._choose(call, order, rest), order, rest)
            if args.footings is None:
                return Offer([await untested_parcel(self.store, each, order) for each in changesets], rest)
            test = partial(tested_parcels, self.landings, args.footings)
            groups, stopped = await self.landings.by_branch(changesets, test, every=bool(order.named))
        rest.failed += [self.land.left(id, error) for id, error in stopped.items()]
        return Offer([parcel for group in groups for parcel in group], rest)

    async def _choose(self, call: Call, order: Order, rest: Landed) -> list[Changeset]:
        if order.delivery:
            variants = self.github.variants_meant(call, order.delivery)
            await self.interactive.end_idle(variants)
            return await self.github.cleared(variants, order.delivery)
        landing = order.landing or Landing()
        check_landing(landing)
        named = list(dict.fromkeys(call.task(each).id for each in landing.ids))
        await self.interactive.end_idle([] if landing.dry_run else named)
        return await self.land.choose(named, landing, rest, set())

    def _of_copies(self, changesets: list[Changeset], order: Order, rest: Landed) -> list[Changeset]:
        others = {}
        for each in changesets:
            try:
                origin_of(each)
            except VivaError as error:
                if order.named:
                    raise
                others[each.task.id] = error
        rest.left += [self.land.left(id, error) for id, error in others.items()]
        return [each for each in changesets if each.task.id not in others]

    @handles(homeward.CONCLUDE)
    async def conclude(self, call: Call, args: Conclusion) -> Concluded:
        """A receipt that comes again changes nothing more."""
        landed, shipments = Landed(False, [], [], [], []), []
        async with self.deliveries.turn:
            if receipt := args.receipt:
                shipments = await self.deliveries.earlier(request := f"receipt {receipt.id}")
                shipments = shipments or await self.deliveries.carry_out(request, shipments_in(self.store, receipt))
            self.land.tell(shipments, landed)
            landed.closed = [each for each in args.closing if await self.land.close(call, each)]
        found = ((self.store[Task].get(id), results) for id, results in delivered_by_task(shipments).items())
        tasks = [DeliveredTask(task.id, task.status, task.github, results) for task, results in found]
        return Concluded(landed, tasks, next((each.failure.code for each in shipments if each.failure), None))


@component
class ReceivingHandlers:
    store: Store
    deliveries: Deliveries
    receiving: Receiving

    @handles(homeward.FOOTING)
    async def footing(self, call: Call, args: homeward.Target) -> homeward.Footing:
        return await self.receiving.footing(args)

    @handles(homeward.SHIP)
    async def ship(self, call: Call, args: Shipping) -> Shipped:
        rest, stopped = Landed(args.order.dry_run, [], [], [], []), dict[str, VivaError]()
        if args.order.dry_run:
            return await self._preview(args, rest)
        async with self.deliveries.turn:
            if not (shipments := await self.deliveries.earlier(call.key)):
                if await self.receiving.has_moved(args.footings):
                    return Shipped(rest, moved=True)
                planned, stopped = await self.receiving.plan(args)
                shipments = await self.deliveries.carry_out(call.key, planned)
        rest.failed = _left(args, stopped)
        return call.commit(lambda: Shipped(rest, _receipt(shipments) if shipments else None))

    async def _preview(self, args: Shipping, rest: Landed) -> Shipped:
        found: dict[tuple[str, str], list[Delivered]] = defaultdict(list)
        stopped = {}
        for each in args.parcels:
            try:
                found[each.task_id, each.title].append(await self.receiving.preview(each, args.order))
            except VivaError as error:
                if args.order.named:
                    raise
                stopped[each.task_id] = error
        rest.landed = [LandedTask(id, title, "open", it) for (id, title), it in found.items() if id not in stopped]
        rest.failed = _left(args, stopped)
        return Shipped(rest)

    @handles(homeward.RECEIPTS)
    async def receipts(self, call: Call, args: homeward.Receipts) -> list[Receipt]:
        async with self.deliveries.turn:
            await self.deliveries.finish_earlier()
            waiting = queries.untold_shipments(self.store, args.machine)
            receipts = {each.request: _receipt(queries.shipments_of(self.store, each.request)) for each in waiting}
            if told := [each for each in waiting if receipts[each.request].id in args.told]:
                call.commit(lambda: [self.store[Shipment].update(each, state="done") for each in told])
        return [each for each in receipts.values() if each.id not in args.told]


def _receipt(shipments: list[Shipment]) -> Receipt:
    return Receipt(f"{shipments[0].id} {shipments[0].at}", to_builtins(shipments))


def _left(args: Shipping, stopped: dict[str, VivaError]) -> list[LeftTask]:
    titles = {each.task_id: each.title for each in args.parcels}
    return [LeftTask(id, titles[id], error.message, error.hint) for id, error in stopped.items()]
