"""How long an account is held after which strike."""

from typing import ClassVar

from vivad.model.language import english
from vivad.model.record import Record, local_time, seconds_of, stamp

LONGEST_BACKOFF = 2 * 3600
LONGEST_AFTER_OVERLOAD = 15 * 60  # asking costs nothing, and it may be over at any moment
CAUSES = {
    #: Until the reset time, but at least 0.25s, 1s, 4s, … for failures in a row. Without a reset time, for
    #: `limit_backoff`, which doubles with each failure in a row. A limit on one model holds only the engines with that
    #: model.
    "rate_limited": english("a usage limit"),
    "auth_failed": english("a failed login"),  #: For the same back-off, or until the login file changes.
    "network_unreachable": english("no connection"),  #: For the same back-off, and then until the service answers.
    "overloaded": english("an overload"),  #: For the same back-off, with a lower ceiling.
}


class Hold(Record, kw_only=True):
    """Its id is one of `scopes`. Once it has run out, it stays until a run shows that the account works."""

    table: ClassVar[str] = "holds"

    account: str
    reason: str
    detail: str
    engine: str
    execution_id: str
    since: str
    until: str
    strikes: int
    login: str | None  # a digest of the login that failed, or else of the provider; a change of it lifts the hold

    @property
    def active(self) -> bool:
        return self.until > stamp()

    @property
    def text(self) -> str:
        end = local_time(self.until)
        end = english(f"the login changes, or else {end}") if self.reason == "auth_failed" else end
        return english(f"account {self.id} is on hold after {CAUSES[self.reason]} ({self.reason}), until {end}")


def scopes(account: str, model: str | None) -> tuple[str, str]:
    """What may hold a run back: a hold on its whole account, and one on its model alone."""
    return account, f"{account} ({model or 'its default model'})"


def strikes_after(before: Hold | None, started_at: str) -> int:
    """Runs that were under way together meet the same limit, and are one strike."""
    return before.strikes + (started_at > before.since) if before else 1


def lifts_at(reason: str, strikes: int, started_at: str, ended: float, resets: float | None, backoff: float) -> float:
    """`resets` is when the service said that its limit would."""
    repeats = min(strikes - 1, 30)
    if resets and resets > seconds_of(started_at):
        # A service that keeps saying "try again in a second" would burn the queue, so its word counts ever less.
        return max(resets, ended + min(4.0**repeats / 4, LONGEST_BACKOFF))
    return ended + min(backoff * 2.0**repeats, LONGEST_AFTER_OVERLOAD if reason == "overloaded" else LONGEST_BACKOFF)


def outlasts(before: Hold | None, until: str) -> bool:
    """A hold in force is never shortened."""
    return bool(before and before.active and until <= before.until)
