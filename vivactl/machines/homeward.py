"""`land` and `deliver` for another machine's tasks. It tests the work, and this machine's daemon merges and pushes.

Each machine records its own step, and a receipt waits here until the other has it. So a cut is mended by a repeat.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from msgspec import to_builtins
from msgspec.structs import replace

from vivactl.client import NOT_RUNNING, UNREACHED, Client, Record, Refusal, own_daemon
from vivactl.machines.checkouts import checkout_at
from vivactl.machines.given import Given
from vivactl.machines.remote import Remote
from vivactl.machines.sending import Sender
from vivactl.text import aside, pasteable
from vivad.model.home_paths import home_folder, owner_socket
from vivad.protocol.command import Args, Command, Reply
from vivad.protocol.copies import LIST
from vivad.protocol.github import DELIVER, DeliveredTask, Delivery
from vivad.protocol.homeward import (
    CONCLUDE,
    FOOTING,
    OFFER,
    RECEIPTS,
    SHIP,
    Concluded,
    Conclusion,
    Footing,
    Offer,
    Order,
    Parcel,
    Receipt,
    Receipts,
    Shipping,
    Target,
    Wanted,
)
from vivad.protocol.land import LAND, ClosedTask, Landed, Landing, LeftTask

ATTEMPTS = 3  # while the owner goes on committing


def bring_home(remote: Remote, command: str, args: Record) -> Any:
    with Client(owner_socket(home_folder())) as client:
        journey = Homeward(remote, client)
        if command == LAND.name:
            return to_builtins(journey.land(Landing(**args)))
        assert command == DELIVER.name
        tasks = journey.deliver(Delivery(**args))
        return to_builtins(tasks if args.get("more") else tasks[0])


class Homeward:
    def __init__(self, remote: Remote, client: Client) -> None:
        self._remote, self._client, self._sender, self._name = remote, client, Sender(remote), remote.machine.name

    def land(self, landing: Landing) -> Landed:
        self._catch_up([])
        return self._carry_out(Order(landing=landing)).landed

    def deliver(self, delivery: Delivery) -> list[DeliveredTask]:
        if delivery.follow:
            message = f"{self._name} has no right to push, so it cannot follow a pull request"
            raise Refusal("USAGE", message, "Leave --follow out.")
        order = Order(delivery=delivery)
        merged = {each.task_id: each for each in self._catch_up([delivery.into] if delivery.into else [])}
        if delivery.merge and all(id in merged and merged[id].status == "closed" for id in order.named):
            return [merged[id] for id in order.named]
        result = self._carry_out(order)
        if failure := next(iter(result.landed.failed), None):
            done = f"{', '.join(each.task_id for each in result.tasks)} is delivered, but " if result.tasks else ""
            raise Refusal(result.code or "CONFLICT", done + failure.reason, failure.hint)
        return result.tasks

    def _catch_up(self, names: list[str]) -> list[DeliveredTask]:
        """Send the branches as they are now, and tell of what landed here before a cut."""
        copies, here = [each.origin for each in self._remote.ask(LIST)], checkout_at(".")
        if here and here.origin in copies and (names or here.origin not in self._sender.given()):
            self._sender.send(here, names)
        require_own_daemon(self._client)
        self._sender.refresh(fetch=True)
        tasks = []
        for receipt in self._here(RECEIPTS, Receipts(self._name)):
            tasks += self._conclude(receipt, []).tasks
        if tasks:
            aside(f"{self._name} now knows of an earlier delivery: {', '.join(each.task_id for each in tasks)}.")
        return tasks

    def _carry_out(self, order: Order) -> Concluded:
        for _ in range(ATTEMPTS):
            offer, footings = self._offer(order) if order.dry_run else self._fetched_offer(order)
            shipped = self._here(SHIP, Shipping(self._name, order, offer.parcels, footings))
            if not shipped.moved:
                break
            aside(f"Your branch moved meanwhile, so {self._name} tests the work again.")
            self._sender.refresh()
        else:
            message = "your branch kept moving while the result was being tested"
            raise Refusal("CONFLICT", message, "Nothing was changed. Try again.")
        if order.dry_run:
            result = Concluded(replace(offer.rest, landed=shipped.rest.landed, left=[], failed=[]), [])
        else:
            result = self._tell(shipped.receipt, offer)
        result.landed.left += offer.rest.left
        result.landed.failed += offer.rest.failed + shipped.rest.failed
        for each in result.landed.failed:
            each.hint = pasteable(each.hint, self._name)
        return result

    def _fetched_offer(self, order: Order) -> tuple[Offer, list[Footing]]:
        """Work that cannot come, as with a malformed commit, holds up no other. The rest is tested without it."""
        offer, footings = self._offer(order)
        try:
            self._fetch(offer.parcels)
        except Refusal as refusal:
            if refusal.code == NOT_RUNNING or order.named or not order.landing:
                raise
            count = len(offer.parcels)
            self._sift(offer, order, lambda each: self._fetch([each]))
            if len(offer.parcels) < count:
                among = [*(each.task_id for each in offer.parcels), *(each.task_id for each in offer.rest.closed)]
                rest, footings = self._fetched_offer(Order(landing=replace(order.landing, among=among)))
                rest.rest.left += offer.rest.left
                rest.rest.failed += offer.rest.failed
                return rest, footings
        return offer, footings

    def _offer(self, order: Order) -> tuple[Offer, list[Footing]]:
        first = self._remote.ask(OFFER, Wanted(order))
        self._sift(first, order, self._require_sent)
        if order.dry_run or not order.merges or not first.parcels:
            return first, []
        footings: dict[tuple[str, str], Footing] = {}

        def send_footing(parcel: Parcel) -> None:
            if (key := (parcel.origin, parcel.into)) not in footings:
                footings[key] = self._here(FOOTING, Target(order, *key))
                self._sender.push(parcel.origin, [footings[key].base])

        self._sift(first, order, send_footing)
        among = [each.task_id for each in first.parcels]
        narrowed = Order(landing=replace(order.landing, among=among)) if order.landing else order
        tested = self._remote.ask(OFFER, Wanted(narrowed, list(footings.values())))
        self._sift(tested, order, self._require_sent)
        if strange := [each.task_id for each in tested.parcels if each.task_id not in among]:
            raise Refusal("CONFLICT", f"{self._name} offered {strange[0]} unasked", "Nothing was changed.")
        first.rest.left += tested.rest.left
        first.rest.failed += tested.rest.failed
        return Offer(tested.parcels, first.rest), list(footings.values())

    def _sift(self, offer: Offer, order: Order, require: Callable[[Parcel], None]) -> None:
        """A task goes with all its parcels, or with none."""
        failed = {}
        for each in offer.parcels:
            try:
                require(each)
            except Refusal as refusal:
                if order.named or refusal.code in (NOT_RUNNING, UNREACHED):
                    raise
                failed[each.task_id] = LeftTask(each.task_id, each.title, refusal.message, refusal.hint)
        offer.parcels = [each for each in offer.parcels if each.task_id not in failed]
        offer.rest.failed += failed.values()

    def _require_sent(self, parcel: Parcel) -> None:
        given = self._sender.given().get(parcel.origin, Given())
        if parcel.into not in given.sent or not checkout_at(parcel.origin):
            message = f"task {parcel.task_id} is for {parcel.into} in {parcel.origin}, which was not sent from here"
            raise Refusal("CONFLICT", message, f"If it is yours, run `vivactl machine send {self._name} BRANCH` in it.")
        if parcel.pull:  # Where it is pushed to is as this machine read it.
            number, parcel.pull = parcel.pull.number, given.pulls.get(parcel.pull.number)
            if parcel.pull is None:
                message = f"task {parcel.task_id} is for pull request #{number}, which was not taken up from here"
                raise Refusal("CONFLICT", message, f"If it is yours, run `vivactl --machine {self._name} pr {number}`.")
        elif parcel.link and parcel.link.branch not in given.worked_for:
            parcel.link = None

    def _fetch(self, parcels: list[Parcel]) -> None:
        wanted: dict[str, list[str]] = defaultdict(list)
        for each in parcels:
            wanted[each.origin] += [each.commit, each.base]
        for origin, commits in wanted.items():
            self._sender.fetch(origin, commits)

    def _tell(self, receipt: Receipt | None, offer: Offer) -> Concluded:
        try:
            if receipt:
                self._sender.refresh()
            return self._conclude(receipt, offer.rest.closed)
        except Refusal as refusal:
            if not receipt:
                raise
            hint = f"{refusal.hint} Then the same command again finishes it."
            raise Refusal(refusal.code, f"this machine has done its part, but {refusal.message}", hint) from None

    def _conclude(self, receipt: Receipt | None, closing: list[ClosedTask]) -> Concluded:
        result = self._remote.ask(CONCLUDE, Conclusion(receipt, closing))
        if receipt:
            self._here(RECEIPTS, Receipts(self._name, [receipt.id]))
        return result

    def _here(self, command: Command[Args, Reply], args: Args) -> Reply:
        try:
            return self._client.ask(command, args)
        except Refusal as refusal:
            hint = refusal.hint if refusal.code == NOT_RUNNING else pasteable(refusal.hint, self._name)
            raise Refusal(refusal.code, refusal.message, hint) from None


def require_own_daemon(client: Client) -> None:
    try:
        client.call("daemon.info")
    except Refusal as refusal:
        if refusal.code != NOT_RUNNING:
            raise
        from vivactl.setup.lifecycle import start_daemon

        aside("Starting this machine's daemon, which merges, pushes and asks GitHub.")
        with own_daemon():
            start_daemon()
