"""Each piece of work, from request to outcome."""

from typing import Annotated

from msgspec import Struct

from vivad.model.execution import EngineUsed, Request
from vivad.model.options import Arguments, Few, about
from vivad.protocol.command import Command, OfMember, OfTask, cli
from vivad.protocol.journal import EventView


class Listing(Arguments):
    member: OfMember = None
    task: OfTask = None
    limit: Few = 50


class OneEpisode(Arguments):
    id: Annotated[str, about("An episode, an execution, or a task for its latest."), cli(positional=True)]


class Episode(Struct):
    id: str
    task_id: str | None
    title: str
    execution_id: str | None
    member_id: str | None
    member: str
    request: Request
    engine: EngineUsed | None
    requested_at: str
    ended_at: str | None
    outcome: str
    success: bool
    summary: str | None
    cost_usd: float | None
    used: list[str]


class Learnt(Struct):
    id: str
    status: str
    title: str


class Story(Episode):
    intent: str
    prompt: str | None
    offered: list[str]
    learnt: list[Learnt]
    events: list[EventView]


LIST = Command(
    "episode.list",
    Listing,
    list[Episode],
    "List episodes, newest first.",
    details="""
    An episode is one dispatch from request to outcome, even one that never ran.
    """,
)
SHOW = Command("episode.show", OneEpisode, Story, "Tell one episode, with its events.")
