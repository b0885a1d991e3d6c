"""The report as JSON."""

from collections.abc import Iterator

from reference.comments import described, meanings
from reference.structs import field_table
from vivad.model import report, schedule


def page() -> Iterator[str]:
    yield "# The report"
    yield "The fields of `vivactl report --json` that need a word."
    for heading, struct in (("Sections", report.Report), ("A task", report.Entry), ("A forecast", report.Forecast)):
        yield f"## {heading}"
        yield field_table(struct, defaults=False, every=False)
    yield "## Skipped firings"
    yield "`schedule history` gives the same causes, for the `outcome` `skipped` as against `ran` and `caught_up`."
    yield meanings("`cause`", described(schedule, "Cause"))
