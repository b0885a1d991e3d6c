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
    details="""
    A conclusion says nothing of a later commit, and a member cannot pass work that it has written. A task's
    `result.review` is `pass` if the reviewer's run also ended well; `changes` if any reviewer's last word on the commit
    is a refusal, whoever else passed it; and `missing` if a review was asked for and has no conclusion. The last two
    hold the task. Under --fix, whoever refused the work also reviews the rounds.

    A review can be asked for afterwards, with `dispatch --task TASK` or `run --after TASK`. That run is a review if its
    role has `"reviews": true` or its task is of the kind `review`. Any other read-only run on the work may conclude
    too, but holds nothing if it does not.

    For a coordinator, each round and review is one run of its grant. A request for more than is left is refused. It
    cannot change or drop the reviewer that the repository or the task's last write run has. A review that it asks for
    can hold the work, but that one's pass neither replaces the reviewer's nor undoes a refusal that it did not ask for.
    """,
)
CHANGES = Command(
    "review.changes",
    Findings,
    Review,
    "Conclude this read-only run's review: the work must change first. Its author gets the text.",
    needs="execution",
    changes=True,
)
