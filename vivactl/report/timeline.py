"""The night by member, laid out in percent of its length."""

from collections import defaultdict
from datetime import datetime

from msgspec import Struct

from vivad.model.language import dated, tr
from vivad.model.record import seconds_of
from vivad.model.report import Entry, Report, Run

_STEPS = (1, 5, 15, 60, 300, 900, 1800, 3600, 7200, 14400, 43200, 86400, 604800)
_THINNEST = 0.7


class Bar(Struct):
    entry: Entry
    run: Run
    left: float
    width: float


class Timeline(Struct):
    members: dict[str, list[list[Bar]]]  # each member's lanes; runs that overlap take one each
    ticks: list[tuple[float, str]]


def timeline(report: Report) -> Timeline | None:
    spans = [
        (seconds_of(max(run.started_at, report.since)), seconds_of(run.finished_at or report.until), entry, run)
        for entry in report.entries
        for run in entry.runs
        if (run.finished_at or report.until) >= report.since
    ]
    if not spans:
        return None
    start = min(span[0] for span in spans)
    length = max(max(span[1] for span in spans) - start, 1)
    members: dict[str, list[list[Bar]]] = defaultdict(list)
    for began, ended, entry, run in sorted(spans, key=lambda span: span[0]):
        left = min((began - start) / length * 100, 100 - _THINNEST)
        lanes = members[run.member]
        lane = next((lane for lane in lanes if lane[-1].left + lane[-1].width <= left + _THINNEST), None)
        if lane is None:
            lanes.append(lane := [])
        lane.append(Bar(entry, run, left, max((ended - began) / length * 100, _THINNEST)))
    return Timeline(dict(sorted(members.items())), _ticks(start, length))


def _ticks(start: float, length: float) -> list[tuple[float, str]]:
    step = next((step for step in _STEPS if length / step <= 6), length / 6)
    form = "%H:%M:%S" if step < 60 else "%H:%M" if step < 43200 else "%a %H:%M" if step < 86400 else tr("%d %b")
    offset = datetime.fromtimestamp(start).astimezone().utcoffset()
    first = start + -(start + (offset.total_seconds() if offset else 0)) % step
    moments = (first + number * step for number in range(7))
    return [
        ((at - start) / length * 100, dated(datetime.fromtimestamp(at), form)) for at in moments if at <= start + length
    ]
