"""The conclusion of a review."""

from typing import Annotated

from msgspec import Meta

from vivad.model.feedback import Review
from vivad.model.options import Arguments, about
from vivad.protocol.command import Command, cli

Words = Annotated[str, Meta(max_length=10_000)]


class Findings(Arguments):
    text: Annotated[Words | None, about("Why, or what must change."), cli(positional=True, stdin=True)] = None


PASS = Command(
    "review.pass",
    Findings,
    Review,
    "Conclude this read-only run's review: the commit that it has read may be merged as it is.",
    needs="execution",
    changes=True,
)
CHANGES = Command(
    "review.changes",
    Findings,
    Review,
    "Conclude this read-only run's review: the work must change first. Its author gets the text.",
    needs="execution",
    changes=True,
)
