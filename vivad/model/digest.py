"""The report for a phone: a line for each thing, and what needs the owner first."""

from collections.abc import Iterator

from vivad.model.language import colon, notice_text, retold, semicolons, tr
from vivad.model.report import Entry, Report
from vivad.model.report_words import LAND, total_cost, why_words
from vivad.model.standing import held_words

LISTED = 3  # of each section
LINE_LENGTH = 140


def digest(report: Report) -> str:
    notices = [f"{one_line(notice_text(it.kind, it.text))}\n  → {one_line(retold(it.hint))}" for it in report.attention]
    sections = {
        tr("Needs you"): [*(_line(each, why_words(each) or each.summary) for each in report.questions), *notices],
        tr("Failed"): [_line(each, retold(each.why or each.verdict)) for each in report.failed],
        tr("Held"): [_line(each, held_words(each.held_by)) for each in report.held],
        tr("Ready to merge with {command}", command=LAND): [
            _line(each, semicolons(map(retold, each.warnings))) for each in report.ready
        ],
        tr("Skipped"): [one_line(colon(each.schedule, retold(each.reason))) for each in report.skipped],
        tr("Not finished"): [_line(each) for each in report.working],
        tr("Done"): [_line(each) for each in report.done],
    }
    lines = [line for heading, items in sections.items() if items for line in _section(heading, items)]
    if report.runs:
        lines.append(total_cost(report))
    return "\n".join([*lines, "→ vivactl report"])


def _section(heading: str, items: list[str]) -> Iterator[str]:
    yield heading
    yield from (f"· {item}" for item in items[:LISTED])
    if len(items) > LISTED:
        yield "· " + tr("and {n:,} more", n=len(items) - LISTED)


def _line(entry: Entry, note: str | None = None) -> str:
    named = f"{entry.id} {one_line(entry.title, 50)}"
    return one_line(colon(named, note) if note else named)


def one_line(text: str, length: int = LINE_LENGTH) -> str:
    """On one line, so that an agent's words cannot pass for the digest's own."""
    flat = " ".join(text.split())
    return flat if len(flat) <= length else f"{flat[: length - 1]}…"
