"""`land` and `deliver` across two machines. One offers the work, the other ships it, and then the first concludes."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from vivad.model.options import Arguments, about
from vivad.model.origin import Link, TakenPull
from vivad.model.work import GitHubLink
from vivad.protocol.command import Command
from vivad.protocol.copies import CommitId
from vivad.protocol.github import DeliveredTask, Delivery
from vivad.protocol.land import ClosedTask, Landed, Landing

Id = Annotated[str, Meta(pattern=r"^\w{1,40}\Z")]


class Order(Struct):
    """What the owner asked for: one of the two."""

    landing: Landing | None = None
    delivery: Delivery | None = None

    @property
    def merges(self) -> bool:
        return self.delivery.merge if self.delivery else not (self.landing and self.landing.pr)

    @property
    def named(self) -> list[str]:
        """Tasks that the owner names are all taken, or none."""
        return [self.delivery.id, *self.delivery.more] if self.delivery else self.landing.ids if self.landing else []

    @property
    def dry_run(self) -> bool:
        return bool(self.landing and self.landing.dry_run)


class Parcel(Struct, kw_only=True):
    """A task's work in one repository. It holds only what the other machine can take without trusting it."""

    task_id: Id
    title: str
    variant: str | None
    worktree_id: Id
    origin: str
    into: str
    branch: str
    base: CommitId
    head: CommitId
    commit: CommitId
    on_record: CommitId
    github: GitHubLink | None
    notes: list[str]
    link: Link | None = None  # These two count only as the owner gave them on the other machine.
    pull: TakenPull | None = None
    text: str = ""  # for a pull request
    tested: CommitId | None = None  # the files that passed: of all the parcels for this branch, merged onto its footing


class Target(Arguments):
    order: Order
    origin: str
    into: str


class Footing(Struct):
    """What the work is to be merged onto."""

    origin: str
    into: str
    old: CommitId  # the owner's branch
    base: CommitId  # the same, with what its remote has
    remote: str | None  # to push to


class Wanted(Arguments):
    order: Order
    footings: Annotated[list[Footing] | None, about("Test the merge onto these. Default: only choose.")] = None


class Offer(Struct):
    parcels: list[Parcel]
    rest: Landed  # what is left, or only to be closed


class Shipping(Arguments):
    machine: str
    order: Order
    parcels: list[Parcel]
    footings: list[Footing] = []


class Receipt(Struct):
    """What became of a delivery, for the machine that has its tasks."""

    id: str
    shipments: list[dict[str, Any]]


class Shipped(Struct):
    rest: Landed  # what could not be shipped, or a dry run's plan
    receipt: Receipt | None = None
    moved: bool = False  # a branch has left its footing, so nothing was done


class Receipts(Arguments):
    machine: str
    told: Annotated[list[str], about("The receipts that have reached it.")] = []


class Conclusion(Arguments):
    receipt: Receipt | None = None
    closing: list[ClosedTask] = []


class Concluded(Struct):
    landed: Landed
    tasks: list[DeliveredTask]
    code: str | None = None  # of the first failure


OFFER = Command("homeward.offer", Wanted, Offer, "Choose and test the work that another machine takes.", tool=False)
FOOTING = Command("homeward.footing", Target, Footing, "What another machine's work must be tested on.", tool=False)
SHIP = Command("homeward.ship", Shipping, Shipped, "Merge or push another machine's work.", changes=True, tool=False)
RECEIPTS = Command("homeward.receipts", Receipts, list[Receipt], "What a machine is still to be told.", tool=False)
CONCLUDE = Command(
    "homeward.conclude", Conclusion, Concluded, "Close the tasks that another machine has landed.", tool=False
)
