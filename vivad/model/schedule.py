"""What the owner says of a schedule."""

from typing import Annotated

from msgspec import Meta

from vivad.model.options import Arguments, Command, RunArguments, about

Threshold = Annotated[int, Meta(ge=0, le=100)]
CronText = Annotated[str | None, about("A cron expression, such as '0 2 * * mon-fri' or @daily.")]
EveryText = Annotated[str | None, about("A duration, such as 15m. The first firing is that long from now.")]
AtText = Annotated[str | None, about("Once, at a time such as 02:00 or 'tomorrow 9am'.")]
ZoneName = Annotated[str | None, about("A time zone, such as Asia/Shanghai. Default: this machine's.")]
TIMING = ("cron", "every", "at", "tz")
# These make sense for one run only.
NOT_SCHEDULED = ("interactive", "grant", "variant")


class Terms(RunArguments, kw_only=True):
    """What each firing does."""

    condition: Annotated[Command | None, about("A confined shell command that must exit 0 first.")] = None
    label: Annotated[str | None, about("Make a task for each GitHub issue with this label, once.")] = None
    no_catch_up: Annotated[bool, about("Do not make up for firings missed while asleep or down.")] = False
    max_unmerged: Annotated[
        Threshold | None, about("Skip while so many results are unmerged. Default 3; 0: never.")
    ] = None
    max_failures: Annotated[Threshold, about("Pause after this many failures in a row. Default 3; 0: never.")] = 3

    @property
    def unmerged_limit(self) -> int:
        """Results for different issues are not copies of one fix, so a label has no limit unless one is given."""
        return (0 if self.label else 3) if self.max_unmerged is None else self.max_unmerged


class NewSchedule(Terms, kw_only=True):
    name: Annotated[str, about("What to call it.")]
    cron: CronText = None
    every: EveryText = None
    at: AtText = None
    tz: ZoneName = None


class Preview(Arguments, kw_only=True):
    cron: CronText = None
    every: EveryText = None
    at: AtText = None
    tz: ZoneName = None
    start: Annotated[str | None, about("List the times after this one. Default: now.")] = None
    count: Annotated[int, Meta(ge=1, le=1000), about("How many times. Default: 3.")] = 3
