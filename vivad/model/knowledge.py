"""The words for knowledge that the daemon and its clients share."""

from typing import Annotated, Literal

from msgspec import Meta

KnowledgeKind = Literal["personal_memory", "self_model_candidate", "project_knowledge", "team_knowledge", "skill"]
EntryKind = Literal[KnowledgeKind, "principle"]
Status = Literal["proposed", "active", "rejected", "superseded", "retracted"]
Reason = Literal["recurred", "surprised", "stressed", "costly"]
LONGEST_BODY = 100_000
LONGEST_TITLE = 1024  # a skill's description may be this long

Title = Annotated[str, Meta(max_length=LONGEST_TITLE)]
Body = Annotated[str, Meta(max_length=LONGEST_BODY)]
Remark = Annotated[str, Meta(max_length=2000)]
Tag = Annotated[str, Meta(max_length=100)]
SkillName = Annotated[str, Meta(max_length=64, pattern=r"^[^\W_]+(-[^\W_]+)*\Z")]
