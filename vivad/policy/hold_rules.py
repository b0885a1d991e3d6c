"""How long an account is held after which strike."""

from typing import ClassVar

from vivad.model.record import Record, local_time, seconds_of, stamp

LONGEST_BACKOFF = 2 * 3600
CAUSES = {"rate_limited": "a usage limit", "auth_failed": "a failed login", "network_unreachable": "no connection"}


class Hold(Record, kw_only=True):
    """Its id is the account's. Once it has run out, it stays until a run shows that the account works."""

    table: ClassVar[str] = "holds"

    reason: str
    detail: str
    engine: str
    execution_id: str
    since: str
    until: str | None  # None: until the login changes
    strikes: int
    login: str | None  # a digest of the login that failed

    @property
    def active(self) -> bool:
        return self.until is None or self.until > stamp()

    @property
    def text(self) -> str:
        end = local_time(self.until) if self.until else "the login changes"
        return f"account {self.id} is on hold after {CAUSES[self.reason]} ({self.reason}), until {end}"


def strikes_after(before: Hold | None, started_at: str) -> int:
    """Runs that were under way together meet the same limit, and are one strike."""
    return before.strikes + (started_at > before.since) if before else 1


def lifts_at(reason: str, strikes: int, started_at: str, ended: float, resets: float | None, backoff: float) -> float:
    """`resets` is when the service said that its limit would."""
    repeats = min(strikes - 1, 30)
    if resets and resets > seconds_of(started_at):
        # A service that keeps saying "try again in a second" would burn the queue, so its word counts ever less.
        return max(resets, ended + min(4.0**repeats / 4, LONGEST_BACKOFF))
    if reason == "auth_failed" and not repeats:
        return ended  # if the login is a new one, it has yet to be tried
    return ended + min(backoff * 2.0**repeats, LONGEST_BACKOFF)


def outlasts(before: Hold | None, until: str | None) -> bool:
    """A hold in force is never shortened."""
    return bool(before and before.active and (before.until is None or (until and until <= before.until)))
