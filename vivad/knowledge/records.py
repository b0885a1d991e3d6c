"""What is stored of knowledge."""

from typing import ClassVar

from msgspec import Struct

from vivad.model.knowledge import EntryKind, Reason, SkillName, Status
from vivad.model.record import Record
from vivad.model.team import Actor

TEAM = "team"
MEMBERS_KINDS = ("personal_memory", "self_model_candidate")


class KnowledgeEntry(Record, kw_only=True):
    """A principle is kept as one too, since it is proposed, approved and retracted alike."""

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


class SkillFile(Struct, frozen=True):
    path: str
    executable: bool
    content: bytes


class Session(Record, kw_only=True):
    """A transcript that belongs to one member, kept in passages that can be searched."""

    table: ClassVar[str] = "sessions"
    letter: ClassVar[str] = "e"

    member_id: str
    tool: str
    execution_id: str | None = None  # None: it was imported
    cli_session: str | None = None
    source: str | None = None  # the file that it was imported from
    title: str
    started_at: str
    offset: int = 0  # how many bytes of its file have been read
    length: int = 0  # how many characters are kept
    pending: bool = False  # a run's, that is yet to be read
