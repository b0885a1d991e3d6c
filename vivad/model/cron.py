"""Cron expressions with Vixie cron's meaning.

cronsim reads the fields and walks the clock faces. The zone is applied here, since cronsim's own handling goes wrong
inside a repeated hour and where clocks change at midnight or by half an hour.
"""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import msgspec
from cronsim import CronSim, CronSimError

from vivad.model.errors import VivaError
from vivad.model.language import english
from vivad.model.moments import MONTHS, WEEKDAYS, with_english_weekdays
from vivad.model.zones import instants, reached

MAX_EXPRESSION = 500
MAX_COUNTED = 3650 * 86400
MACROS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_HINT = "Write five fields (minute hour day month weekday), such as '0 9 * * mon-fri', or a macro such as @daily."
_VALUES = {
    "minute": "0-59",
    "hour": "0-23",
    "day-of-month": "1-31",
    "month": english("1-12 or jan-dec"),
    "day-of-week": english("0-7 or sun-sat"),
}
_SHORT_NAMES = {name[:size]: name[:3] for name in (*WEEKDAYS, *MONTHS) for size in range(4, 10)}
_DAY = timedelta(days=1)
_ANY_FACE = datetime(2000, 1, 1)


class Cron(msgspec.Struct, frozen=True, tag="cron", tag_field="kind"):
    expression: str
    zone: str

    def after(self, moment: float) -> float | None:
        zone, (fields, fixed) = ZoneInfo(self.zone), _read(self.expression)
        face = datetime.fromtimestamp(int(moment), zone).replace(tzinfo=None)
        # Within a repeated hour, faces that have passed may come again.
        readings = instants(face, zone)
        face -= timedelta(seconds=readings[-1] - readings[0])
        ahead: list[float] = []
        for match in CronSim(fields, face):
            firings = _firings(match, zone, fixed)
            ahead += [firing for firing in firings if firing > moment]
            if firings and firings[0] > moment:
                break
        return min(ahead, default=None)

    def between(self, start: float, end: float) -> tuple[int, float]:
        """How many firings lie in (start, end], and the last. It works by the day, and looks back ten years at most."""
        zone, (fields, fixed) = ZoneInfo(self.zone), _read(self.expression)
        cron, start = CronSim(fields, _ANY_FACE), max(start, end - MAX_COUNTED)
        seconds = sorted(hour * 3600 + minute * 60 for hour in cron.hours for minute in cron.minutes)
        count, last, shifted = 0, start, set[float]()
        for day in _days(cron, *(datetime.fromtimestamp(moment, zone).date() for moment in (start, end))):
            face = datetime.combine(day, time())
            if _clocks_change(face, zone):
                shifted.update(*(_firings(face + timedelta(seconds=second), zone, fixed) for second in seconds))
                continue
            midnight = reached(face, zone)
            before, through = (bisect_right(seconds, moment - midnight) for moment in (start, end))
            if through > before:
                count, last = count + through - before, midnight + seconds[through - 1]
        inside = [firing for firing in shifted if start < firing <= end]
        return count + len(inside), max([last, *inside])

    def words(self) -> str:
        fields = _read(self.expression)[0].split()
        cron = CronSim(" ".join(fields), _ANY_FACE)
        weekdays = sorted({day % 7 for day in cron.weekdays if isinstance(day, int)})
        # cronsim's words overlook that a full day field ORed with the other one means every day.
        if not cron.day_and and (len(weekdays) == 7 or cron.days >= set(range(1, 32))):
            fields[2] = fields[4] = "*"
        elif "/" in fields[4] and not cron.day_and:
            fields[4] = ",".join(map(str, weekdays))
        # A step starts again each hour or day, so */90 is not every 90 minutes, nor */45 every 45.
        for number, values in enumerate((cron.minutes, cron.hours)):
            if "/" in fields[number] and len(values) <= 2:
                fields[number] = ",".join(map(str, sorted(values)))
        rule = CronSim(" ".join(fields), _ANY_FACE).explain()
        return english(f"{rule} ({self.zone})")


def parse_cron(text: str, zone: str, now: float) -> Cron:
    if len(text) > MAX_EXPRESSION:
        raise VivaError("INVALID", f"a cron expression has at most {MAX_EXPRESSION} characters", _HINT)
    plain = with_english_weekdays(unicodedata.normalize("NFKC", text))  # a Chinese keyboard's comma and digits
    cron = Cron(" ".join(plain.split()), zone)
    if text.strip().lower() == "@reboot":
        raise VivaError("INVALID", "@reboot names no time", "Use --every, or a cron expression with a time.")
    if re.match("(CRON_)?TZ=", cron.expression):
        raise VivaError("INVALID", "a cron expression cannot name its time zone", "Give that with --tz.")
    if "?" in cron.expression:
        raise VivaError("INVALID", "`?` is not part of cron", "Write * in its place.")
    fields = _read(cron.expression)[0].split()
    if len(fields) != 5:
        hint = f"{_HINT} For seconds, use --every." if len(fields) == 6 else _HINT
        raise VivaError("INVALID", f"{text!r} is neither five cron fields nor a macro", hint)
    try:
        # With a weekday to OR with, cronsim checks the fields alone and not whether the day exists in the month.
        CronSim(" ".join([*fields[:4], f"0,{fields[4]}"]), _ANY_FACE)
    except CronSimError as error:
        field = str(error).lower().removeprefix("bad ")
        hint = (
            f"It takes *, {_VALUES.get(field, 'numbers')}, lists and steps. A range runs upward: 22-23,0-2, not 22-2."
        )
        raise VivaError("INVALID", f"{text!r} has a bad {field} field", hint) from None
    try:
        if cron.after(now) is not None:
            return cron
    except CronSimError:
        pass
    raise VivaError("INVALID", f"{text!r} can never fire", "Check that the day exists in the month.")


def _read(expression: str) -> tuple[str, bool]:
    """The five fields as cronsim wants them, and whether they name fixed times of day."""
    text = MACROS.get(expression.lower(), expression).lower()
    fields = re.sub("[a-z]{4,}", lambda name: _SHORT_NAMES.get(name[0], name[0]), text).split()
    if len(fields) == 5:
        # Sunday is 7 at the end of a range, as in sat-sun.
        fields[4] = re.sub(r"\b([1-7]|mon|tue|wed|thu|fri|sat)-(sun|0)\b", r"\1-7", fields[4])
    return " ".join(fields), not any(field.startswith("*") for field in fields[:2])


def _firings(face: datetime, zone: ZoneInfo, fixed: bool) -> list[float]:
    """A fixed time fires once whatever the clocks do; a wildcard hour or minute just follows them."""
    return [reached(face, zone)] if fixed else instants(face, zone)


def _days(cron: CronSim, first: date, last: date) -> Iterator[date]:
    # A clock change at midnight can move a firing to the day before or after.
    for number in range(first.toordinal() - 1, last.toordinal() + 2):
        day = date.fromordinal(number)
        if day.month in cron.months and cron.match_day(day):
            yield day


def _clocks_change(midnight: datetime, zone: ZoneInfo) -> bool:
    return zone.utcoffset(midnight - timedelta(minutes=1)) != zone.utcoffset((midnight + _DAY).replace(fold=1))
