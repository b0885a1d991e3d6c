"""The pool: other machines that take this one's runs."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from vivad.model.options import Arguments, about
from vivad.protocol.channel import Channel, every_argument
from vivad.protocol.command import Command, OneRun, cli

MachineName = Annotated[str, about("A machine of `machine list`."), cli(positional=True, metavar="NAME")]
Id = Annotated[str, Meta(max_length=100)]
Ids = Annotated[list[Id], Meta(max_length=20_000)]
File = Annotated[str | None, cli(metavar="FILE")]


class Start(Arguments):
    temporal: Annotated[File, about("Temporal's program. Default: the one on PATH.")] = None
    address: Annotated[str | None, about("Use the Temporal at this HOST:PORT, and start none.")] = None
    namespace: Annotated[str | None, about("With address: its namespace.")] = None
    tls: Annotated[bool, about("With address: use TLS. A key or an authority implies it.")] = False
    ca_file: Annotated[File, about("With address: the authority that signed its certificate.")] = None
    key_file: Annotated[File, about("With address: the file that holds its API key.")] = None
    path: Annotated[str, about("The PATH of the owner's shell."), cli(hidden=True)] = ""


class Joining(Arguments):
    name: MachineName
    key_file: Annotated[File, about("Where that machine keeps Temporal's API key. Default: as here.")] = None


class Forced(Arguments, kw_only=True):
    force: Annotated[bool, about("Give up the runs that are still there.")] = False


class Leaving(Forced):
    name: MachineName


class PooledMachine(Struct):
    name: str
    state: Literal["ready", "connecting", "out_of_reach", "unfit", "off"]
    since: str | None = None
    problem: str | None = None
    running: int = 0
    slots: int = 0
    engines: list[str] = []  # those that it takes runs of


class PoolView(Struct):
    on: bool
    temporal: str | None  # "embedded", or its address
    problem: str | None
    offered: int
    machines: list[PooledMachine]  # this one comes first, as `here`
    joined_as: str | None = None  # its name in the pool of another first machine


class GivenUp(Struct):
    id: str
    machine: str


class Temporal(Struct, frozen=True):
    """How a process finds it. A key is only ever named by its file."""

    program: str | None = None  # for the embedded one
    address: str | None = None
    namespace: str = "default"
    tls: bool = False
    authority: str | None = None  # PEM
    key_file: str | None = None


class KeeperConfig(Struct):
    pool: str
    temporal: Temporal


class WorkerConfig(Struct):
    temporal: Temporal
    claims: str  # sockets that SSH leads to the first machine
    door: str


class Offer(Struct, frozen=True):
    """All that Temporal learns of a run."""

    id: str
    queue: str


class OffersKnown(Arguments):
    known: Ids = []
    ports: Annotated[list[int], Meta(max_length=100)] = []  # the embedded Temporal's, with its front end first
    wait: bool = True


class QueuesKnown(Arguments):
    version: int = -1


class Queues(Struct, frozen=True):
    """The task queues that hold an offer which one machine can take."""

    version: int = 0
    names: list[str] = []


class Claim(Arguments):
    offer: Id


class Claimed(Struct):
    answer: Literal["taken", "gone", "later"]
    queues: Queues  # as they are after it


class ForGuests(Arguments):
    request: dict[str, Any]


OFFER_SECONDS = 30  # after which an offer lapses, and is made anew

START = Command(
    "pool.start",
    Start,
    PoolView,
    "Make this the first machine of a pool, and start Temporal.",
    changes=True,
    tool=False,
    details="It comes back with the daemon. With no option it starts as it last did.",
)
ADD = Command("pool.add", Joining, PoolView, "Join a machine to the pool, through SSH.", changes=True, tool=False)
REMOVE = Command("pool.remove", Leaving, PoolView, "Take a machine out of the pool.", changes=True, tool=False)
STATUS = Command("pool.status", Arguments, PoolView, "The pool's machines, and what each can take.")
STOP = Command(
    "pool.stop", Forced, PoolView, "End Temporal and the links. The machines stay on record.", changes=True, tool=False
)
GIVE_UP = Command(
    "pool.give_up",
    OneRun,
    GivenUp,
    "End a run whose machine is out of reach, so that its task can go on elsewhere.",
    changes=True,
    tool=False,
    details="If that machine comes back, the run is stopped there and its result is not taken.",
)
OFFERS = Command("pool.offers", OffersKnown, list[Offer], "For the pool's own process: the open offers.", tool=False)
QUEUES = Command("pool.queues", QueuesKnown, Queues, "For a machine's worker: where to look for offers.", tool=False)
CLAIM = Command("pool.claim", Claim, Claimed, "For a machine's worker: take an offer.", tool=False)
GUEST = Command(
    "pool.guest", ForGuests, dict[str, Any], "For a pool's first machine: work on its runs here.", tool=False
)

KEEPER = Channel("pool", "vivactl.pool.keeper", KeeperConfig, every_argument(OFFERS))
WORKER = Channel("pool-worker", "vivactl.pool.worker", WorkerConfig, {})


def channel_of(machine: str) -> Channel[WorkerConfig]:
    """What that machine's worker may ask of the first machine."""
    return Channel(f"pool@{machine}", WORKER.module, WorkerConfig, every_argument(QUEUES, CLAIM))
