"""`why`."""

from typing import Annotated

from msgspec import Struct

from vivad.model.language import english
from vivad.model.options import Arguments, about
from vivad.protocol.command import TASKS, Command, cli


class Subject(Arguments):
    id: Annotated[str, about("A task, execution, schedule or firing."), cli(positional=True, complete=TASKS)]


class Answer(Struct):
    id: str
    kind: str
    why: str
    details: list[str] = []
    next: list[str] = []


WHY = Command(
    "why",
    Subject,
    Answer,
    "Say why a task, execution or schedule has not started, was skipped or ended as it did, and what to do next.",
    needs="anyone",
    details="""
    For a task it tells of the latest run, but a later review does not hide a write run that failed. With variants it
    tells of the one picked, and until then how each ended.
    """,
)
ASKS = english("It has a question.")
