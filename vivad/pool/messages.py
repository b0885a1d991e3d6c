"""What the first machine asks of another's daemon, and the answers. An answer is as untrusted as what a run wrote."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from vivad.model.allowed import SandboxView
from vivad.model.check import Conclusion
from vivad.model.execution import Execution
from vivad.policy.login_record import LoginFile
from vivad.protocol.copies import CommitId
from vivad.protocol.pool import Temporal

HOLD = 20.0  # seconds for which a question waits for news
PIECE = 1 << 20  # bytes of a file or of output in one message

Name = Annotated[str, Meta(pattern=r"^[^\x00-\x1f\x7f]{0,300}\Z")]
Sentence = Annotated[str, Meta(max_length=20_000)]
Number = Annotated[int, Meta(ge=-(2**50), le=2**50)]
Limit = Literal["timeout", "stall"]


class Request(Struct, tag=True):
    pass


class Done(Struct):
    pass


class Hello(Request):
    pool: str
    name: str  # by which that pool knows it
    version: str
    temporal: Temporal
    claims: str
    door: str


class Welcome(Struct):
    root: Annotated[str, Meta(pattern=r"^/[^\x00-\x1f]{1,1000}\Z")]  # stands for the first machine's home
    jobs: list[Name]
    worktrees: list[Name]  # from the root
    begun: list[Name]  # of the jobs


class Ability(Struct, frozen=True):
    """An engine whose CLI is installed."""

    tool: Name
    model: Name | None
    logged_in: bool


class Capacity(Struct, frozen=True):
    slots: Annotated[int, Meta(ge=0, le=2000)]  # that its own runs leave
    memory: Number  # bytes for the pool's runs, with what they hold now
    sandbox: Annotated[str, Meta(pattern=r"^[a-z-]{1,30}\Z")]
    engines: Annotated[dict[Name, Ability], Meta(max_length=1000)]
    no_sandbox: Sentence | None = None  # why none works
    problem: Sentence | None = None  # why it takes nothing


class Watch(Request):
    known: Capacity | None


class LookAtLogin(Request):
    engine: str


class Digests(Struct):
    by_kind: dict[Name, Name]


class LookForPaths(Request):
    paths: list[str]


class Lacking(Struct):
    paths: list[Sentence]


class Piece(Struct):
    path: str
    offset: int
    data: bytes
    executable: bool


class Put(Request):
    pieces: list[Piece]


class Snapshot(Struct, frozen=True):
    """A checkout as it stands. What is uncommitted is in `commit`, on top of `head`."""

    head: CommitId
    commit: CommitId
    tree: CommitId | None = None  # None if all is committed

    def same_as(self, other: "Snapshot | None") -> bool:
        return other is not None and (self.head, self.tree) == (other.head, other.tree)


class Source(Struct):
    """What one of a run's checkouts is made from."""

    origin: str  # the repository's path on the first machine
    snapshot: Snapshot
    branches: dict[str, str]  # the owner's that the work will be merged into, by ref
    commits: list[str]  # all that the copy needs
    identity: dict[str, str]
    base_ref: str | None
    setup: str | None
    setup_env: list[str]
    setup_hosts: list[str]
    owners: bool  # no member has written in it
    ignored: bytes = b""  # the owner's patterns that are in no commit
    strays: list[str] = []  # commits that earlier runs left beside the work, of which the first machine knows


class Agent(Struct):
    brief: str
    prompt: str
    resume: str | None
    readable: list[str]
    skills: list[str]
    max_cost: float | None


class Limits(Struct, frozen=True):
    """The first machine's. Of the last four, the other machine has its own too, and the lower holds."""

    timeout: float
    stall: float
    grace: float
    setup_timeout: float
    output: int  # bytes
    memory: str | None
    processes: int


class Order(Struct):
    """A run or a check. Its paths are those of the machine that gets it."""

    id: str
    execution: Execution
    sources: list[Source]  # one for each of the execution's checkouts
    work: Agent | str  # or the command of a check
    limits: Limits
    lacking: list[str] = []  # the opened paths that the machine does not have, which it fills in


class Prepare(Request):
    order: Order


class Prepared(Struct):
    state: Literal["lacks_commits", "pending", "ready"]


class Follow(Request):
    """It starts a job that is prepared and has never started, unless `stop` is given."""

    id: str
    offset: int
    waited: float  # seconds that count toward no limit
    stop: float | None  # the grace
    limits: Limits | None  # of a run, as they are now


class Report(Struct):
    """How a job ended."""

    exit_code: Annotated[int, Meta(ge=0, le=999)] | None = None
    at: float | None = None  # by the clock of its machine
    overflowed: bool = False
    limit: Limit | None = None  # for which its machine ended it
    over_memory: Sentence | None = None
    peak_memory: Number = 0
    refused_hosts: Annotated[list[Annotated[str, Meta(pattern=r"^[!-~]{1,300}\Z")]], Meta(max_length=200)] = []
    allowed: SandboxView | None = None
    conclusion: Conclusion | None = None  # of a check
    tail: Sentence = ""
    snapshots: list[Snapshot] = []  # of a job that may write
    notes: list[Sentence | None] = []  # one for each
    strays: list[Annotated[list[CommitId], Meta(max_length=100)]] = []  # likewise: what it left beside the work
    login: dict[LoginFile, Name] = {}  # as noted at its start
    problem: Sentence | None = None  # why it cannot count as a success
    lacking: list[Sentence] = []  # as in the order
    left_in: Annotated[list[Sentence], Meta(max_length=1)] = []  # the folder that keeps its files, if they are not sent


class Progress(Struct):
    known: bool = True
    output: Annotated[bytes, Meta(max_length=PIECE)] = b""
    report: Report | None = None  # with the last of the output
    now: float = 0


class Forget(Request):
    """What still runs of these jobs is stopped."""

    jobs: list[str] = []
    worktrees: list[str] = []
    received: bool = False  # all the work of these jobs has arrived


class Allow(Request):
    """For the jobs that are under way."""

    subjects: list[str]  # tasks or repositories
    hosts: list[str]


class Leave(Request):
    pass


AnyRequest = Hello | Watch | LookAtLogin | LookForPaths | Put | Prepare | Follow | Forget | Allow | Leave
