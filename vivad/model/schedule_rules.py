"""When a schedule fires: by cron, on a grid, once, or on a request. Times are seconds since the epoch."""

from datetime import datetime
from zoneinfo import ZoneInfo

import msgspec

from vivad.model.cron import Cron, parse_cron
from vivad.model.errors import VivaError
from vivad.model.language import english
from vivad.model.moments import format_duration, parse_duration, parse_moment
from vivad.model.trigger import OnRequest
from vivad.model.zones import find_zone

MIN_EVERY = 1.0


class Every(msgspec.Struct, frozen=True, tag="every", tag_field="kind"):
    """Fires at `start` plus each multiple of `seconds`, in elapsed time, whatever the zone's clocks do."""

    seconds: float
    start: float
    zone: str

    def after(self, moment: float) -> float | None:
        return self._firing(self._passed(moment) + 1)

    def between(self, start: float, end: float) -> tuple[int, float]:
        return self._passed(end) - self._passed(start), self._firing(self._passed(end))

    def words(self) -> str:
        return english(f"Every {format_duration(self.seconds)}")

    # Whole milliseconds, so that rounding can neither repeat nor drop a firing.
    def _passed(self, moment: float) -> int:
        return max(0, (int(moment * 1000 + 0.01) - round(self.start * 1000)) // round(self.seconds * 1000))

    def _firing(self, number: int) -> float:
        return (round(self.start * 1000) + number * round(self.seconds * 1000)) / 1000


class At(msgspec.Struct, frozen=True, tag="at", tag_field="kind"):
    moment: float
    zone: str

    def after(self, moment: float) -> float | None:
        return self.moment if self.moment > moment else None

    def between(self, start: float, end: float) -> tuple[int, float]:
        return int(start < self.moment <= end), self.moment

    def words(self) -> str:
        weekday, day, clock = f"{local(self, self.moment):%A %Y-%m-%d %H:%M:%S}".split()
        return english(f"Once, on {weekday} {day} at {clock} ({self.zone})")


Rule = Cron | Every | At | OnRequest


def parse_rule(cron: str | None, every: str | None, at: str | None, tz: str | None, now: float) -> Rule:
    """The rule that the options name. It has a firing after `now`."""
    if [cron, every, at].count(None) != 2:
        raise VivaError("USAGE", "a schedule needs exactly one of --cron, --every and --at", "Try --cron '0 2 * * *'.")
    zone = find_zone(tz)
    if cron is not None:
        return parse_cron(cron, zone.key, now)
    if every is not None:
        if (seconds := parse_duration(every)) < MIN_EVERY:
            raise VivaError("INVALID", f"--every {every} is too often", "Use 1s or more.")
        return Every(seconds, now, zone.key)
    moment = parse_moment(at or "", datetime.fromtimestamp(now, zone))
    if round(moment.timestamp(), 3) <= now + 0.001:
        cause = f"{moment.isoformat(timespec='seconds')} has passed"
        raise VivaError("INVALID", cause, "Name a later time, or start the work now with `vivactl run`.")
    return At(round(moment.timestamp(), 3), zone.key)


def preview_rule(
    cron: str | None, every: str | None, at: str | None, tz: str | None, start: str | None, count: int
) -> tuple[str, list[str]]:
    """A rule in words, and its next times. `vivactl` calls it itself when no daemon runs."""
    now = parse_moment(start or "now", datetime.now(find_zone(tz))).timestamp()
    rule = parse_rule(cron, every, at, tz, now)
    return rule.words(), [zoned(rule, time) for time in next_times(rule, now, count)]


def next_times(rule: Rule, after: float, count: int) -> list[float]:
    times: list[float] = []
    while len(times) < count and (firing := rule.after(times[-1] if times else after)) is not None:
        times.append(firing)
    return times


def local(rule: Rule, moment: float) -> datetime:
    return datetime.fromtimestamp(moment, ZoneInfo(rule.zone))


def zoned(rule: Rule, moment: float) -> str:
    return local(rule, moment).isoformat(timespec="milliseconds" if moment % 1 else "seconds")
