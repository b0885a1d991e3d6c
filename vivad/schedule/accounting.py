"""What becomes of each firing that has come due: it runs, is caught up, or was missed."""

import msgspec

from vivad.model.schedule_rules import Rule, next_times

ON_TIME = 60.0
MAX_LISTED = 31
# Vixie cron's line between a clock that was adjusted and one that was wrong.
CORRECTION = 3 * 3600


class Missed(msgspec.Struct, frozen=True):
    """`count` firings in a row that will not run."""

    first: float
    last: float
    count: int


class Account(msgspec.Struct, frozen=True):
    missed: list[Missed]
    run: float | None
    caught_up: bool
    through: float
    next_at: float | None


def account(rule: Rule, through: float, next_at: float, now: float, *, uptime: float, catch_up: bool) -> Account:
    """Account for every firing from `next_at` to `now`, of which at most the last one runs.

    `through` is the last firing accounted for, and `uptime` is how long the daemon has been running.
    """
    # After `rewound`, a clock that comes forward again must not bring back what has been accounted for.
    first = rule.after(through) if next_at <= through <= now else next_at
    if first is None or first > now:
        return Account([], None, False, through, first)
    following = rule.after(first)
    later, last = (0, first) if following is None or following > now else rule.between(first, now)
    on_time = now - last <= min(ON_TIME, uptime)
    runs = on_time or catch_up
    missed = _missed(rule, first, last - 0.001 if runs else last, later if runs else later + 1)
    caught_up = catch_up and (later > 0 or not on_time)
    return Account(missed, last if runs else None, caught_up, last, rule.after(last) if later else following)


def rewound(rule: Rule, through: float, now: float) -> float | None:
    """The next firing, if the clock has been set back so far that the schedule should not wait for it to come round."""
    return rule.after(now) if through - now > CORRECTION else None


def _missed(rule: Rule, first: float, end: float, count: int) -> list[Missed]:
    if count > MAX_LISTED:
        return [Missed(first, rule.between(first, end)[1], count)]
    return [Missed(due, due, 1) for due in [first, *next_times(rule, first, count - 1)][:count]]
