"""An entry of knowledge. A principle is kept as one too, since it is proposed, approved and retracted alike."""

from typing import Annotated, ClassVar

from msgspec import Meta

from vivad.model.knowledge import EntryKind, Reason, Status
from vivad.model.record import Record
from vivad.model.team import Actor

TEAM = "team"
MEMBERS_KINDS = ("personal_memory", "self_model_candidate", "principle")
LONGEST_BODY = 100_000
LONGEST_TITLE = 1024  # a skill's description may be this long

Title = Annotated[str, Meta(max_length=LONGEST_TITLE)]
Body = Annotated[str, Meta(max_length=LONGEST_BODY)]
Remark = Annotated[str, Meta(max_length=2000)]
Tag = Annotated[str, Meta(max_length=100)]
SkillName = Annotated[str, Meta(max_length=64, pattern=r"^[^\W_]+(-[^\W_]+)*\Z")]


class Entry(Record, kw_only=True):
    table: ClassVar[str] = "knowledge"
    letter: ClassVar[str] = "k"

    id: str = ""  # until it is stored
    kind: EntryKind
    status: Status = "proposed"
    owner: str = TEAM  # or the id of its member or its project
    member_id: str | None = None
    project_id: str | None = None  # a skill may be tied to one, and is the team's all the same
    name: SkillName | None = None  # a skill's
    title: str
    body: str
    provenance: str
    author: Actor
    source: str | None = None  # the execution or the session that it came from
    domain: str | None = None
    counterpart: str | None = None
    activity: str | None = None
    supersedes: str | None = None
    correction: str | None = None  # why it supersedes that
    created_at: str = ""
    accepted_at: str | None = None
    accepted_for: Reason | None = None
    ended_at: str | None = None
    ended_for: str | None = None  # why it was rejected, superseded or retracted
