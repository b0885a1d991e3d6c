"""The words for knowledge that the daemon and its clients share."""

from typing import Annotated, Literal

from vivad.model.options import Arguments, about

KnowledgeKind = Literal["personal_memory", "self_model_candidate", "project_knowledge", "team_knowledge", "skill"]
EntryKind = Literal[KnowledgeKind, "principle"]
Status = Literal["proposed", "active", "rejected", "superseded", "retracted"]
Reason = Literal["recurred", "surprised", "stressed", "costly"]


class Selection(Arguments, kw_only=True):
    kind: Annotated[EntryKind | None, about("Only this kind.")] = None
    member: Annotated[str | None, about("Only this member's own.")] = None
    project: Annotated[str | None, about("Only this project's.")] = None
    status: Annotated[Status, about("Default: active, which is all that a run sees.")] = "active"
