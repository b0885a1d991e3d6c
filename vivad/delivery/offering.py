"""Work for a repository that lives on another machine: what that machine is told of it, and what it tells back."""

import msgspec
from msgspec.structs import replace

from vivad.delivery.changesets import Changeset
from vivad.delivery.landing import Landings, preview_notes
from vivad.delivery.records import Shipment
from vivad.delivery.sending import OwnAccount
from vivad.git.copies import copy_of
from vivad.git.own_objects import copy_to_repository
from vivad.model.errors import VivaError
from vivad.model.places import Worktree
from vivad.protocol.homeward import Footing, Order, Parcel, Receipt
from vivad.store.store import Store


def origin_of(changeset: Changeset) -> str:
    if found := copy_of(changeset.repository):
        return found.origin
    message = f"task {changeset.task.id} is in {changeset.repository}, a repository of that machine's own"
    raise VivaError("CONFLICT", message, "Log in to that machine, and land it there.")


async def untested_parcel(store: Store, changeset: Changeset, order: Order) -> Parcel:
    if order.dry_run or order.merges:
        return _parcel(changeset, preview_notes(store, changeset, order.merges))
    await copy_to_repository(changeset.repository, changeset.commit)
    account = OwnAccount(store, changeset)
    return _parcel(changeset, account.notes(), text=account.text("", changeset.commit))


async def tested_parcels(landings: Landings, footings: list[Footing], group: list[Changeset]) -> list[Parcel]:
    """Of the work for one branch, in the order of its merge."""
    first = group[0]
    base = next((each.base for each in footings if (each.origin, each.into) == (origin_of(first), first.into)), None)
    if base is None:
        raise VivaError("CONFLICT", f"task {first.task.id} was worked on meanwhile", "Land again.")
    tested = await landings.test(group, base)
    for each in group:
        await copy_to_repository(each.repository, each.commit)
    return [_parcel(each, tested.notes[each.task.id], tested=tested.tree) for each in group]


def _parcel(changeset: Changeset, notes: list[str], text: str = "", tested: str | None = None) -> Parcel:
    task, worktree = changeset.task, changeset.worktree
    return Parcel(
        task_id=task.id,
        title=task.title,
        variant=worktree.variant,
        worktree_id=worktree.id,
        origin=origin_of(changeset),
        into=changeset.into,
        branch=worktree.branch,
        base=worktree.base,
        head=changeset.candidate.head,
        commit=changeset.commit,
        on_record=changeset.on_record or changeset.commit,
        github=task.github,
        notes=notes,
        link=worktree.link,
        pull=replace(task.origin.pull, thread="") if task.origin and task.origin.pull else None,
        text=text,
        tested=tested,
    )


def shipments_in(store: Store, receipt: Receipt) -> list[Shipment]:
    """As they go on record here, where nothing is left to push or merge."""
    try:
        shipments = msgspec.convert(receipt.shipments, list[Shipment])
    except msgspec.ValidationError as error:
        raise VivaError("INVALID", f"the receipt is malformed: {error}", "Use one version on both machines.") from None
    for shipment in shipments:
        shipment.state, shipment.push, shipment.pull = "failed" if shipment.failure else "shipped", None, None
        shipment.parts = [part for part in shipment.parts if store[Worktree].find_id(part.worktree_id)]
        for part in shipment.parts:
            part.machine = None
    return [each for each in shipments if each.parts]
