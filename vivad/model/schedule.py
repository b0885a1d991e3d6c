"""What the owner says of a schedule."""

from typing import Annotated, Literal

from msgspec import Meta

from vivad.model.options import Command, RunArguments, about

Threshold = Annotated[int, Meta(ge=0, le=100)]
Cause = Literal[
    "missed",  #: The daemon was down or the machine asleep, and another firing is caught up in its place, or none is.
    "paused",  #: Recorded when the schedule is resumed, given a new rule or removed. An `--at` is caught up instead.
    "overlap",  #: The last firing is still queued or running. A trigger's requests wait, up to a limit.
    "condition",  #: Its `--if` said no.
    "unmerged",  #: `--max-unmerged` results wait to be merged. You are told once.
    "nothing_new",  #: No new issue has its `--label`.
    "outage",  #: With `--label`, GitHub was out of reach, failing or rate-limited. You are told once.
    "error",  #: It could not start. You are told.
    "filtered",  #: A trigger's request did not fit its `--event` or `--where`. The report leaves these out.
]


class Terms(RunArguments, kw_only=True):
    """What each firing does."""

    condition: Command | None = None
    label: Annotated[
        str | None,
        about(
            "Make a task for each GitHub issue with this label, once.",
            "Oldest first. An issue is taken once any task was made from it, even a closed one. --max-unmerged then "
            "applies only if given.",
        ),
    ] = None
    no_catch_up: Annotated[bool, about("Do not make up for firings missed while asleep or down.")] = False
    max_unmerged: Annotated[
        Threshold | None, about("Skip while so many results are unmerged. Default 3; 0: never.")
    ] = None
    max_failures: Annotated[
        Threshold,
        about(
            "Pause after this many failures in a row. Default 3; 0: never.",
            "A failed check counts; a question, your own stop, a usage limit and an outage do not.",
        ),
    ] = 3

    @property
    def unmerged_limit(self) -> int:
        """Results for different issues are not copies of one fix, so a label has no limit unless one is given."""
        return (0 if self.label else 3) if self.max_unmerged is None else self.max_unmerged
