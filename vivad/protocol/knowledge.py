"""Knowledge: adding, finding and curating it."""

from typing import Annotated

from msgspec import Struct

from vivad.model.knowledge import Body, EntryKind, KnowledgeKind, Reason, Remark, Status, Tag, Title
from vivad.model.options import Arguments, Few, Limit, Text, about
from vivad.model.team import Actor
from vivad.protocol.command import MEMBERS, Command, OfMember, cli

_Body = Annotated[Body, about("The entry itself."), cli(metavar="TEXT", stdin=True)]
_Provenance = Annotated[Remark, about("How this is known: a file, a run, something the owner said.")]
_WHY = about("It recurred, surprised, was stressed, or is costly to work out again.")


class Whose(Arguments, kw_only=True):
    member: Annotated[str | None, about("Inside a run: its own member."), cli(complete=MEMBERS)] = None


class Marks(Arguments, kw_only=True):
    domain: Annotated[Tag | None, about("Leave it out of runs engaged in another domain.")] = None
    counterpart: Annotated[Tag | None, about("Leave it out of runs for another counterpart.")] = None
    activity: Annotated[Tag | None, about("Leave it out of runs engaged in another activity.")] = None


class NewEntry(Marks):
    kind: KnowledgeKind
    title: Title
    body: _Body
    provenance: _Provenance
    member: Annotated[str | None, about("Whose memory it is. Inside a run: its own member's.")] = None
    project: Annotated[str | None, about("Whose knowledge or skill it is. Default: the one in hand.")] = None
    source: Annotated[str | None, about("Its execution or session; needs a reason."), cli(flag="--from")] = None
    reason: Annotated[Reason | None, _WHY] = None


class OneEntry(Arguments):
    id: Annotated[str, cli(positional=True, metavar="ID", complete="knowledge.list:id skill.list:name")]


class Correction(OneEntry):
    reason: Annotated[Remark, about("What is wrong with the entry.")]
    body: _Body
    provenance: _Provenance
    title: Title | None = None


class Selection(Arguments, kw_only=True):
    kind: Annotated[EntryKind | None, about("Only this kind.")] = None
    member: OfMember = None
    project: Annotated[str | None, about("Only this project's.")] = None
    status: Annotated[Status, about("Default: active, which is all that a run sees.")] = "active"


class Listing(Selection):
    limit: Few = 100


class Search(Selection):
    words: Text
    limit: Few = 10


class Trace(OneEntry):
    limit: Limit = 200


class Acceptance(OneEntry):
    reason: Annotated[Reason, _WHY]


class Rejection(OneEntry):
    reason: Remark | None = None


class Retraction(OneEntry):
    reason: Remark
    limit: Limit = 1000


class EntryView(Struct):
    id: str
    kind: EntryKind
    status: Status
    owner: str
    owner_name: str
    member_id: str | None
    project_id: str | None
    name: str | None
    title: str
    body: str
    provenance: str
    author: Actor | None
    source: str | None
    domain: str | None
    counterpart: str | None
    activity: str | None
    supersedes: str | None
    correction: str | None
    created_at: str
    accepted_at: str | None
    accepted_for: Reason | None
    ended_at: str | None
    ended_for: str | None
    used_in: list[str]


class ListedEntry(EntryView):
    cut: bool  # only the start of its body is here


class Offer(Struct):
    offered_via: str
    offered_at: str
    used: bool
    used_via: str | None
    execution_id: str
    member: str
    task_id: str
    title: str
    verdict: str
    success: bool


class ReachedEntry(EntryView):
    reached: int
    runs: list[Offer]


class Origin(Struct, omit_defaults=True):
    """A session, or else a run."""

    title: str
    session_id: str | None = None
    tool: str | None = None
    execution_id: str | None = None
    member: str | None = None
    task_id: str | None = None
    verdict: str | None = None
    success: bool | None = None


class TracedEntry(ReachedEntry):
    origin: Origin | None
    superseded_by: str | None


class Use(Struct):
    id: str
    title: str
    status: Status
    execution_id: str


ADD = Command(
    "knowledge.add",
    NewEntry,
    EntryView,
    "Add an entry. From inside a run it is a proposal, which reaches no brief until the owner accepts it.",
    needs="anyone",
    changes=True,
    owners_options=frozenset({"source", "reason"}),
    details="""
    A member's runs see its personal_memory, and its self_model_candidate, which a brief calls unconfirmed and nothing
    promotes. A project's runs see its project_knowledge. All see team_knowledge and skills. Keys and tokens are masked
    before an entry is stored. A run with --no-sandbox can read all of them in the database.

    Where a run's summary or output is retold to a run that may not see an entry, what repeats that entry reads
    `[private]`. What an agent puts in its own words, in a question or in a commit is not filtered. Case, spacing and
    punctuation make no difference to a repeat, and a Chinese character counts as three letters.
    """,
)
SUPERSEDE = Command(
    "knowledge.supersede",
    Correction,
    EntryView,
    "Replace an entry with a corrected one; the old one is kept. From inside a run it is a proposal.",
    needs="anyone",
    changes=True,
)
LIST = Command("knowledge.list", Listing, list[ListedEntry], "List entries, newest first.", needs="anyone")
SEARCH = Command(
    "knowledge.search",
    Search,
    list[ListedEntry],
    "Find entries by English or Chinese words.",
    needs="anyone",
    details="""
    English words match their other forms, and `user` finds getUserName. Chinese, Japanese and Korean words of one
    character or more are found, and Traditional and Simplified Chinese find each other. So do Taiwan's and the
    mainland's words, by OpenCC's tables. Other synonyms, translations and parts of words are not found. Quotes, `*` and
    OR mean nothing. A title counts four times as much as a body. The ranking is BM25, on SQLite's FTS5.
    """,
)
SHOW = Command[Trace, TracedEntry | EntryView](
    "knowledge.show",
    Trace,
    TracedEntry | EntryView,
    "Show an entry or a skill. The owner also gets its source, the runs that it reached and how they ended.",
    needs="anyone",
)
USED = Command(
    "knowledge.used",
    OneEntry,
    Use,
    "Record that an entry or a skill really shaped this run's work.",
    needs="execution",
    changes=True,
    details="""
    To be offered is not to be used. An execution's `offered` lists what its brief and `engage` gave it. An entry's
    `used_in` grows only by this command, or when a run loads a mounted skill. What a run looks up has reached it too,
    but a title that its brief only lists has not.
    """,
)
PROPOSALS = Command(
    "knowledge.proposals",
    Arguments,
    list[ListedEntry],
    "List what runs have proposed, oldest first.",
    details="""
    A proposal outlasts its task. `dismiss` hides its notice and leaves it undecided. Accepting one rejects its exact
    repeats.
    """,
)
ACCEPT = Command(
    "knowledge.accept", Acceptance, EntryView, "Accept a proposed entry, skill or principle.", changes=True
)
REJECT = Command("knowledge.reject", Rejection, EntryView, "Turn a proposal down. No run sees it.", changes=True)
RETRACT = Command(
    "knowledge.retract",
    Retraction,
    ReachedEntry,
    "Withdraw an entry, a skill or a principle, and list the runs that it reached.",
    changes=True,
)
