"""When a limit lifts, going by the words of its error."""

import re
from datetime import datetime, timedelta, timezone

from vivad.agents.events import Trouble

LONGEST_LIMIT = 32 * 86400  # no plan's window is longer than a month, so a later reset is a misreading

_DELAY = re.compile(
    r"(?:again|retry|resets?) (?:in|after) ~?((?:[\d.]{1,12} ?[a-z]{1,12},? ?){1,4})"
    r"|((?:[\d.]{1,12} ?(?:天|小时|分钟?|秒钟?) ?){1,4})之?后",
    re.IGNORECASE,
)
_AMOUNT = re.compile(r"(\d+(?:\.\d+)?) ?(ms|[dhms天分秒]|小时)", re.IGNORECASE)
_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001, "天": 86400, "小时": 3600, "分": 60, "秒": 1}
_EPOCH = re.compile(r"limit reached\|(\d{10})\b")  # as earlier releases of Claude Code put it
_CLOCK = re.compile(r"again at (?:(\w{3} \d\d?)\w\w(, \d{4}) )?(\d\d?:\d\d [AP]M)")
_DATE = re.compile(
    r"(?:(?:resets?|again|until)(?: at| on| after)?|将[在于]|请[在于]|(?:重置|恢复)时间\W?) ?"
    r"(\d{4}-\d\d-\d\d[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|UTC(?![+-])|[+-]\d\d:?\d\d)?"
)


def reset_time(trouble: Trouble, now: float, utc_offset: float | None = None) -> float | None:
    """For an error written at `now`, if it says. `utc_offset` is that of a date without a zone; None is local."""
    delay, message = trouble.wait, trouble.message
    if told := _DELAY.search(message):
        amounts = _AMOUNT.findall(told[1] or told[2])
        delay = max(delay, sum(float(count) * _SECONDS.get(unit.lower(), 0) for count, unit in amounts))
    try:
        at = trouble.resets_at or _clock_time(message, now) or _date(message, utc_offset)
    except (ValueError, OverflowError):
        at = None
    at = at or (now + delay if delay else None)
    return at if at and at < now + LONGEST_LIMIT else None


def _date(message: str, utc_offset: float | None) -> float | None:
    told = _DATE.search(message)
    if not told:
        return None
    moment = datetime.fromisoformat(told[1] + (told[2] or "").replace("UTC", "Z"))
    if moment.tzinfo is None and utc_offset is not None:
        moment = moment.replace(tzinfo=timezone(timedelta(hours=utc_offset)))
    return moment.timestamp()


def _clock_time(message: str, now: float) -> float | None:
    """Codex gives local time without seconds, and leaves out the date when it is today."""
    if told := _EPOCH.search(message):
        return int(told[1])
    told = _CLOCK.search(message)
    if not told:
        return None
    day = told[1] + told[2] if told[1] else f"{datetime.fromtimestamp(now):%b %d, %Y}"
    return (datetime.strptime(f"{day} {told[3]}", "%b %d, %Y %I:%M %p") + timedelta(minutes=1)).timestamp()
