"""The page's report. On a busy night, an event costs a look at its own task, and the rest follows a moment later."""

from typing import NamedTuple, get_args

from msgspec.structs import replace

from vivactl.client import Client
from vivactl.web.stream import last_seq
from vivad.model.report import BUSY_NIGHT, Entry, Look, Report, Section
from vivad.protocol.journal import EVENTS, EventFilter
from vivad.protocol.report import REPORT, Period

_MOST_EVENTS, _MOST_TASKS = 1000, 6  # at one time
_AWAITED = ("execution.asked", "execution.finished", "check.finished")


class Reading(NamedTuple):
    seq: int  # of the journal, from before it was read
    report: Report
    partial: bool = False  # only some tasks are that new


class Latest:
    """Shared by the threads of all pages. No reading is ever changed."""

    def __init__(self) -> None:
        self._last: Reading | None = None

    def whole(self, client: Client, look: Look) -> Reading:
        self._last = reading = Reading(last_seq(client), client.ask(REPORT, Period(look=look)))
        return reading

    def at_once(self, client: Client) -> Reading:
        if (last := self._last) is None or len(last.report.entries) <= BUSY_NIGHT:
            return self.whole(client, "news")
        events = client.ask(EVENTS, EventFilter(after=last.seq, limit=_MOST_EVENTS))
        if not events:
            return last
        if len(events) == _MOST_EVENTS:
            return self.whole(client, "news")
        urgent_first = sorted(events, key=lambda event: (event.type not in _AWAITED, -event.seq))
        report = last.report
        tasks = list(dict.fromkeys(event.task_id for event in urgent_first if event.task_id))[:_MOST_TASKS]
        for task in reversed(tasks):  # A section has its oldest first.
            report = with_task(report, client.ask(REPORT, Period(task=task, look="news")))
        reading = Reading(events[-1].seq, report, partial=True)
        if self._last is last:
            self._last = reading
        return reading


def with_task(report: Report, newer: Report) -> Report:
    """`newer` is of one task. An entry keeps its place while it stays in its section."""
    known, tasks = {each.id for each in report.entries}, {each.task_id for each in newer.entries}
    sections: dict[str, list[Entry]] = {}
    for section in get_args(Section):
        fresh: dict[str, Entry] = {each.id: each for each in getattr(newer, section)}
        kept = [
            _renewed(each, fresh.pop(each.id)) if each.id in fresh else each
            for each in getattr(report, section)
            if each.id in fresh or each.task_id not in tasks
        ]
        sections[section] = kept + [each for each in fresh.values() if each.id in known or _is_recent(each, report)]
    return replace(report, until=newer.until, **sections)


def _renewed(old: Entry, new: Entry) -> Entry:
    """Only the whole report names the conflicts between tasks."""
    return replace(new, conflicts=old.conflicts) if old.changes == new.changes else new


def _is_recent(entry: Entry, report: Report) -> bool:
    return entry.verdict == "queued" or any((run.finished_at or report.until) >= report.since for run in entry.runs)
