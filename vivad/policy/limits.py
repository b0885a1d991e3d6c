"""What holds queued work back beside `max_running`: working hours, and limits for each member and account."""

import asyncio
import difflib
import re
import time
from collections import Counter
from datetime import datetime
from functools import lru_cache

from vivad.agents.catalog.files import Catalogs
from vivad.agents.members import Members
from vivad.model.errors import VivaError
from vivad.model.execution import Dispatch, Execution, account_on
from vivad.model.hours import next_opening, parse_hours
from vivad.model.language import english
from vivad.model.record import local_time, stamp
from vivad.model.settings import ACCOUNT_LIMITS, MEMBER_LIMITS, PER_ACCOUNT, PER_MEMBER, WORKING_HOURS
from vivad.model.team import Member
from vivad.model.zones import find_zone
from vivad.runs.queue import Queue
from vivad.runs.runs import Runs
from vivad.store.store import Store
from vivad.system.alarms import Alarms
from vivad.system.component import component


@lru_cache(2)
def _named_limits(text: str | None) -> dict[str, int]:
    parts = filter(str.strip, re.split("[,，]", text or ""))
    items = [re.fullmatch(r"\s*(\S.*?)\s*[=＝]\s*([1-9]\d{0,3})\s*", part) for part in parts]
    if not all(items):
        raise VivaError("INVALID", f"{text!r:.80} is not a list of limits", "Write it as alice=1,bob=2.")
    return {item[1]: int(item[2]) for item in items if item}


def _require_known(text: str | None, noun: str, known: set[str]) -> None:
    """A misspelt name would limit nothing."""
    for name in _named_limits(text):
        if name not in known:
            like = "".join(f"Did you mean {each}? " for each in difflib.get_close_matches(name, known, 1))
            raise VivaError("NOT_FOUND", f"there is no {noun} {name[:80]!r}", f"{like}See `vivactl {noun} list`.")


@component
class Limits:
    store: Store
    alarms: Alarms
    catalogs: Catalogs
    members: Members
    queue: Queue
    runs: Runs

    def __post_init__(self) -> None:
        # The queue asks about every dispatch that waits, so the counts are kept for one turn of the loop.
        self._busy: dict[tuple[int, int], tuple[Counter[str], Counter[str]]] = {}

    def crowded(self, dispatch: Dispatch) -> str | None:
        settings = self.store.settings
        limits = settings[PER_MEMBER], settings[PER_ACCOUNT], settings[MEMBER_LIMITS], settings[ACCOUNT_LIMITS]
        if dispatch.options.interactive or not any(limits) or not (assignee := self.members.of(dispatch)):
            return None
        member, account = assignee.member.name, assignee.engine.account_id
        by_member, by_account = self._counts()
        limit = _named_limits(settings[MEMBER_LIMITS]).get(member, settings[PER_MEMBER])
        if limit and by_member[dispatch.member_id] >= limit:
            return english(f"{member} is at its limit of {limit} at once")
        limit = _named_limits(settings[ACCOUNT_LIMITS]).get(account, settings[PER_ACCOUNT])
        account = account_on(dispatch.machine, account)
        if limit and by_account[account] >= limit:
            return english(f"the account {account} is at its limit of {limit} at once")
        return None

    def recount(self, execution: Execution) -> None:
        self._busy.clear()

    def require_members(self, text: str | None) -> None:
        _require_known(text, "member", {member.name for member in self.store[Member].all()})

    def require_accounts(self, text: str | None) -> None:
        _require_known(text, "account", {engine.account_id for engine in self.catalogs.current().engines.values()})

    def after_hours(self, dispatch: Dispatch) -> str | None:
        hours = self.store.settings[WORKING_HOURS]
        # A run that is under way may be waiting for the work that it handed out.
        if not hours or dispatch.options.interactive or dispatch.request.id in self.runs.live:
            return None
        if not (closed := _closed(hours, int(time.time()))):
            return None
        self.alarms.set(WORKING_HOURS.key, closed[0], self.queue.wake)
        return closed[1]

    def _counts(self) -> tuple[Counter[str], Counter[str]]:
        queue = self.queue
        if (admitted := (len(queue.starting), len(self.runs.live))) not in self._busy:
            active = queue.active()
            self._busy = {admitted: (Counter(item.member_id for item in active), Counter(map(self._account, active)))}
            asyncio.get_running_loop().call_soon(self._busy.clear)
        return self._busy[admitted]

    def _account(self, item: Dispatch | Execution) -> str:
        if isinstance(item, Execution):
            return item.account
        return account_on(item.machine, assignee.engine.account_id) if (assignee := self.members.of(item)) else ""


@lru_cache(1)
def _closed(hours: str, now: int) -> tuple[float, str] | None:
    opening = next_opening(parse_hours(hours), datetime.fromtimestamp(now, find_zone()))
    return (opening, english(f"outside working hours, until {local_time(stamp(opening))}")) if opening else None
