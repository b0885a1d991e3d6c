"""Changing what a run is engaged in."""

from typing import Annotated

from msgspec import Struct

from vivad.model.knowledge import Tag
from vivad.model.options import Arguments, about
from vivad.protocol.command import Command, cli
from vivad.protocol.knowledge import ListedEntry


class Change(Arguments):
    domain: Annotated[Tag | None, about("The field of work. Empty clears it; left out, it stays.")] = None
    project: Annotated[str | None, about("The project in hand. It shows nothing that the task could not see.")] = None
    counterpart: Annotated[Tag | None, about("Whom the work is for.")] = None
    activity: Annotated[Tag | None, about("What sort of work it is.")] = None
    execution: Annotated[str | None, about("For the owner: which run."), cli(complete="executions:id")] = None


class Mounted(Struct):
    id: str
    name: str | None
    path: str


class Engaged(Struct):
    execution_id: str
    knowledge: list[ListedEntry]
    skills: list[Mounted]
    domain: str | None
    project_id: str | None
    counterpart: str | None
    activity: str | None


ENGAGE = Command(
    "engage",
    Change,
    Engaged,
    "Change what a run is engaged in, and get the knowledge and skills that fit it now.",
    needs="anyone",
    changes=True,
    owners_options=frozenset({"execution"}),
    details="""
    Entries and skills can be marked with a domain, a counterpart and an activity. Where a run sets one of these,
    whatever is marked with another value is left out of its brief, searches and skills. Unmarked ones stay, and case
    does not matter. A CLI lists its skills only at its start, so the answer gives the path of each.
    """,
)
