"""Working hours: the parts of the week in which queued work may start."""

import re
import unicodedata
from datetime import datetime, time, timedelta

import msgspec

from vivad.model.errors import VivaError
from vivad.model.moments import parse_clock, parse_weekday, with_english_weekdays
from vivad.model.zones import instants, reached

MAX_TEXT = 500
_HINT = "Write hours such as 22:00-07:00, or 'mon-fri 7pm-8am; sat-sun'."


class Window(msgspec.Struct, frozen=True):
    """Opens on each of `weekdays`, and closes on the next day if `closes` is not after `opens`."""

    weekdays: frozenset[int]
    opens: time
    closes: time


def parse_hours(text: str) -> list[Window]:
    if len(text) > MAX_TEXT:
        raise VivaError("INVALID", f"working hours have at most {MAX_TEXT} characters", _HINT)
    words = with_english_weekdays(re.sub(r"[–—~到至]| to ", "-", unicodedata.normalize("NFKC", text).lower()))
    try:
        # A comma after a time starts another window; between weekdays it makes a list.
        return [_window(part.strip()) for part in re.split(r";|(?<=[\dm]),", words.strip("; "))]
    except ValueError as error:
        raise VivaError("INVALID", f"{text!r} are not working hours: {error}", _HINT) from None


def next_opening(windows: list[Window], now: datetime) -> float | None:
    """None within working hours, and otherwise when to ask again. `now` carries the zone."""
    assert now.tzinfo
    openings: list[float] = []
    for day in (now.date() + timedelta(days=ahead) for ahead in range(-1, 8)):
        for window in (window for window in windows if day.weekday() in window.weekdays):
            opens = datetime.combine(day, window.opens)
            closes = datetime.combine(day + timedelta(days=window.closes <= window.opens), window.closes)
            if opens <= now.replace(tzinfo=None) < closes:
                return None
            openings += instants(opens, now.tzinfo) or [reached(opens, now.tzinfo)]
    return min(opening for opening in openings if opening > now.timestamp())


def _window(text: str) -> Window:
    found = re.fullmatch(r"((?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*+[-, ]*+)*+)(?:([^-]+)-([^-]+))?", text)
    if not text or not found:
        raise ValueError("a window is weekdays, a range of times, or both")
    weekdays = _weekdays(found[1].strip()) if found[1] else frozenset(range(7))
    if not found[2]:
        return Window(weekdays, time(), time())
    return Window(weekdays, *(parse_clock(clock.strip().replace("24:00", "00:00")) for clock in found.groups()[1:]))


def _weekdays(text: str) -> frozenset[int]:
    days: set[int] = set()
    for span in text.split(","):
        first, _, last = span.partition("-")
        start, end = parse_weekday(first.strip()), parse_weekday((last or first).strip())
        days.update((start + step) % 7 for step in range((end - start) % 7 + 1))
    return frozenset(days)
