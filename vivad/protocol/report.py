"""The morning report."""

from typing import Annotated

from vivad.model.options import Arguments, about
from vivad.model.report import BUSY_NIGHT, Look, Report
from vivad.protocol.command import Command, cli


class Period(Arguments):
    since: Annotated[
        str | None, about("Such as 12h or 22:00. Default: 24h, and older unmerged work."), cli(metavar="D")
    ] = None
    patches: Annotated[bool, about("Include each change's patch."), cli(hidden=True)] = False
    task: Annotated[str | None, about("Only this task's entries, however old."), cli(hidden=True)] = None
    look: Annotated[
        Look,
        about(
            "`local` fetches nothing. `news` also asks git only about work whose records or base have changed. "
            f"`brief` is `news` above {BUSY_NIGHT} entries, and else `local`."
        ),
        cli(hidden=True),
    ] = "remote"


REPORT = Command(
    "report", Period, Report, "The morning report: what needs you, what to merge, what failed, and what it cost."
)
