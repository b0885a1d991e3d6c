"""The report for a phone: a line for each thing, and what needs the owner first."""

from collections.abc import Iterator

from vivad.model.report import Entry, Report
from vivad.model.report_words import LAND, spent
from vivad.model.standing import held_words

LISTED = 3  # of each section
LINE_LENGTH = 140


def digest(report: Report) -> str:
    notices = [f"{_short(notice.text)}\n  → {_short(notice.hint)}" for notice in report.attention]
    sections = {
        "Needs you": [*(_line(each, each.why or each.summary) for each in report.questions), *notices],
        "Failed": [_line(each, each.why or each.verdict) for each in report.failed],
        "Held": [_line(each, held_words(each.held_by)) for each in report.held],
        f"Ready to merge with {LAND}": [_line(each, "; ".join(each.warnings)) for each in report.ready],
        "Skipped": [_short(f"{each.schedule}: {each.reason}") for each in report.skipped],
        "Not finished": [_line(each) for each in report.working],
        "Done": [_line(each) for each in report.done],
    }
    lines = [line for heading, items in sections.items() if items for line in _section(heading, items)]
    if report.runs:
        lines.append(f"Cost (estimate): {spent(report.cost_usd, report.runs, report.unpriced_runs)}")
    return "\n".join([*lines, "→ vivactl report"])


def _section(heading: str, items: list[str]) -> Iterator[str]:
    yield heading
    yield from (f"· {item}" for item in items[:LISTED])
    if len(items) > LISTED:
        yield f"· and {len(items) - LISTED:,} more"


def _line(entry: Entry, note: str | None = None) -> str:
    return _short(f"{entry.id} {_short(entry.title, 50)}" + (f": {note}" if note else ""))


def _short(text: str, length: int = LINE_LENGTH) -> str:
    """On one line, so that an agent's words cannot pass for the digest's own."""
    flat = " ".join(text.split())
    return flat if len(flat) <= length else f"{flat[: length - 1]}…"
