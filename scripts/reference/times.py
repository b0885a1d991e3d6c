"""How times are written. Each example is answered by the code that reads it."""

from collections.abc import Iterator
from datetime import datetime
from zoneinfo import ZoneInfo

from reference.figures import spelt
from reference.markdown import code, table
from vivad.model.errors import VivaError
from vivad.model.moments import parse_duration, parse_moment
from vivad.model.schedule_rules import local, next_times, parse_rule
from vivad.schedule.accounting import CORRECTION

_ZONE = "Europe/Berlin"
_NOW = datetime(2027, 3, 26, 12, tzinfo=ZoneInfo(_ZONE))
_DURATIONS = ("90s", "15m", "1h30m", "2d")
_MOMENTS = (
    *("02:00", "tomorrow 9am", "mon 14:30", "in 2h", "Apr 1 9am", "2027-04-01T09:00", "2027-04-01T09:00+08:00"),
    *("明天 9:00", "4月1日 9点", "下周一下午三点半", "9", "next monday", "3/4", "sun 02:30"),
)
_RULES = (
    *("0 2 * * mon-fri", "*/20 22-23,0-2 * * *", "0 9 * * sat-sun", "0 9 1 * 7", "0 9 */2 * mon", "30 2 * * *"),
    *("0 9 L * *", "0 9 LW * *", "0 9 * * 5L", "0 9 * * 1#2"),
    *("@hourly", "@daily", "@midnight", "@weekly", "@monthly", "@yearly", "@annually"),
    *("0 22-2 * * *", "0 0 30 feb *", "0 0 2 * * *", "0 2 ? * *", "@reboot"),
)


def _clock(moment: datetime) -> str:
    return f"{moment:%a %d %b %Y %H:%M}"


def _moment(text: str) -> str:
    try:
        return _clock(parse_moment(text, _NOW).astimezone(_NOW.tzinfo))
    except VivaError as error:
        return f"Refused: {error.message}"


def _rule(text: str) -> tuple[str, str]:
    try:
        rule = parse_rule(text, None, None, _ZONE, _NOW.timestamp())
    except VivaError as error:
        return f"Refused: {error.message}", ""
    times = (_clock(local(rule, each)) for each in next_times(rule, _NOW.timestamp(), 2))
    return rule.words().removesuffix(f" ({_ZONE})"), ", ".join(times)


def page() -> Iterator[str]:
    yield "# Times"
    yield (
        f"The examples are read on {_clock(_NOW)} in {_ZONE}, where the clocks go forward that Sunday at 02:00. "
        "`vivactl schedule preview` tries yours. A machine whose zone has no name, as with `TZ=CST-8`, gets its "
        "present offset, so give `--tz` there if its clocks change."
    )
    yield "## Durations"
    yield "`--every` keeps to its grid in elapsed time. For the same time each day, use `--cron`."
    yield table(["Text", "Means"], ((code(it), spelt(parse_duration(it), "seconds")) for it in _DURATIONS))
    yield "## `--at` and `--not-before`"
    yield (
        "What leaves out the day or the year means its next occurrence. What could mean two moments is refused, as is "
        "a time that a change of the clocks skips or repeats."
    )
    yield table(["Text", "Means"], ((code(it), _moment(it)) for it in _MOMENTS))
    yield "## `--cron`"
    yield (
        "Minute, hour, day of month, month and weekday, with Vixie cron's meaning. Each takes lists, ranges and steps. "
        "Months and weekdays have names, short or full, and Sunday is 0 or 7. "
        "Either day field may match, but if "
        "one starts with `*`, both must."
    )
    yield table(["Text", "Means", "Fires next"], ((code(it), *_rule(it)) for it in _RULES))
    yield (
        "When the clocks change, a fixed time fires once: as the gap ends, or the first time round. If the minute or "
        "hour starts with `*`, the rule follows the clock. If the clock is set back, nothing fires twice, unless it "
        f"goes over {spelt(CORRECTION, 'seconds')} behind the last firing and is taken to have been wrong."
    )
