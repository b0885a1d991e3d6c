"""What the owner says of a schedule."""

from typing import Annotated, Literal

from msgspec import Meta

from vivad.model.options import Command, RunArguments, about

Threshold = Annotated[int, Meta(ge=0, le=100)]
Cause = Literal["missed", "paused", "overlap", "condition", "unmerged", "nothing_new", "outage", "error", "filtered"]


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
