"""What an error means, and when a limit lifts. Most CLIs tell both only in prose."""

import re
from datetime import datetime, timedelta

from vivad.agents.events import Trouble

LONGEST_LIMIT = 32 * 86400  # no plan's window is longer than a month, so a later reset is a misreading

_BY_STATUS = {401: "auth_failed", 402: "rate_limited", 404: "model_unavailable", 429: "rate_limited"}
_STATUS = re.compile(r"(?:^|status:? |HTTP |Error: |\"code\": ?)([45]\d\d)\b", re.IGNORECASE)
_BY_WORDS = {
    reason: re.compile(words, re.IGNORECASE)
    for reason, words in {
        "rate_limited": r"rate.?limit|(usage|hour|weekly|session|spend|your) limit|quota|too many requests"
        r"|resource.{1,10}exhausted|credit balance|(insufficient|out of) (balance|credits)",
        "auth_failed": r"unauthori[sz]ed|unauthenticated|authentication.(failed|error|required)|not (logged|signed) in"
        r"|(invalid|incorrect|missing|no).{1,3}api.?key|api.?key.{1,20}(valid|missing|expired|not found)|/login"
        r"|(log|sign) ?in again|(access|refresh|oauth) token.{1,40}(expired|revoked|refreshed)|invalid_grant"
        r"|auth (method|type)|(missing|must specify).{0,40}(_KEY|environment variable)",
        "model_unavailable": r"model.?not.?found|(unknown|invalid|unsupported) model"
        r"|model.{1,100}(not exist|not found|not supported|not available)",
        "network_unreachable": r"ECONNREFUSED|ENOTFOUND|EAI_AGAIN|E(NET|HOST)UNREACH|ETIMEDOUT|fetch failed"
        r"|connection (error|failed|refused)|(unable to|cannot) connect|error sending request|waiting for network",
    }.items()
}
_DELAY = re.compile(r"(?:again|retry|resets?) (?:in|after) ~?((?:[\d.]{1,12} ?[a-z]{1,12},? ?){1,4})", re.IGNORECASE)
_AMOUNT = re.compile(r"(\d+(?:\.\d+)?) ?(ms|[dhms])", re.IGNORECASE)
_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_EPOCH = re.compile(r"limit reached\|(\d{10})\b")  # as earlier releases of Claude Code put it
_CLOCK = re.compile(r"again at (?:(\w{3} \d\d?)\w\w(, \d{4}) )?(\d\d?:\d\d [AP]M)")


def reason_for(trouble: Trouble) -> str:
    if trouble.reason:
        return trouble.reason
    named = _STATUS.search(trouble.message)
    status = trouble.status or (int(named[1]) if named else 0)
    if status in _BY_STATUS:
        return _BY_STATUS[status]
    if status >= 500:  # the service's fault, whatever it says: no reason to hold an account
        return "agent_error"
    return next((reason for reason, words in _BY_WORDS.items() if words.search(trouble.message)), "agent_error")


def reset_time(trouble: Trouble, now: float) -> float | None:
    """When the limit behind an error written at `now` lifts, if the error says."""
    delay = trouble.wait
    if told := _DELAY.search(trouble.message):
        delay = max(delay, sum(float(count) * _SECONDS[unit.lower()] for count, unit in _AMOUNT.findall(told[1])))
    at = trouble.resets_at or _clock_time(trouble.message, now) or (now + delay if delay else None)
    return at if at and at < now + LONGEST_LIMIT else None


def _clock_time(message: str, now: float) -> float | None:
    """Codex gives local time without seconds, and leaves out the date when it is today."""
    if told := _EPOCH.search(message):
        return int(told[1])
    told = _CLOCK.search(message)
    if not told:
        return None
    day = told[1] + told[2] if told[1] else f"{datetime.fromtimestamp(now):%b %d, %Y}"
    try:
        return (datetime.strptime(f"{day} {told[3]}", "%b %d, %Y %I:%M %p") + timedelta(minutes=1)).timestamp()
    except (ValueError, OverflowError):
        return None
