"""Accounts, their holds, and what has been spent."""

import time
from functools import partial
from itertools import groupby
from operator import attrgetter
from typing import Annotated, Any

from vivad.agents.catalog.files import Catalogs
from vivad.agents.catalog.records import Engine
from vivad.agents.prices import unpriced_engines
from vivad.api.call import Call
from vivad.api.command import Id, command
from vivad.model.errors import VivaError
from vivad.model.moments import parse_duration
from vivad.model.options import Arguments, about
from vivad.model.record import stamp
from vivad.model.settings import DAILY_MAX_COST
from vivad.policy.budget import Budget
from vivad.policy.holds import Holds
from vivad.policy.network import Network
from vivad.policy.spending import today, totals
from vivad.store.store import Store
from vivad.system.component import component


class Period(Arguments):
    since: Annotated[str | None, about("How far back to count, such as 7d. Default: to midnight.")] = None


@component
class AccountHandlers:
    store: Store
    catalogs: Catalogs
    budget: Budget
    holds: Holds
    network: Network

    @command("account.list")
    def list_(self, call: Call, args: Arguments) -> list[dict[str, Any]]:
        """Each login that engines spend, and what holds its work back."""
        return [self._view(account, engines) for account, engines in self._accounts().items()]

    @command("account.resume", changes=True)
    def resume(self, call: Call, args: Id) -> dict[str, Any]:
        """Lift an account's hold, so that its work starts. An engine's id stands for its account."""
        accounts = self._accounts()
        engine = self.catalogs.current().engines.get(args.id)
        account = engine.account_id if engine and args.id not in accounts else args.id
        if account not in accounts:
            raise VivaError(
                "NOT_FOUND", f"there is no account or engine {args.id[:80]!r}", "See `vivactl account list`."
            )
        waived = [self.network.waive(each.id) for each in accounts[account]]
        return {"id": account, "resumed": self.holds.lift(account, "the owner resumed it") or any(waived)}

    @command("spending")
    async def spending(self, call: Call, args: Period) -> dict[str, Any]:
        """The estimated cost of the runs that have ended, by engine. Runs without a price are counted apart."""
        since = stamp(time.time() - parse_duration(args.since)) if args.since else today()

        daily = {
            "daily_max_cost": self.store.settings[DAILY_MAX_COST],
            "today_usd": round(self.budget.spent_today(), 8),
        }
        return await self.store.read_aside(partial(totals, since=since)) | daily

    def _accounts(self) -> dict[str, list[Engine]]:
        account_of = attrgetter("account_id")
        engines = sorted(self.catalogs.current().engines.values(), key=account_of)
        held: dict[str, list[Engine]] = {account: [] for account in self.holds.by_account}
        return held | {account: list(group) for account, group in groupby(engines, account_of)}

    def _view(self, account: str, engines: list[Engine]) -> dict[str, Any]:
        hold = self.holds.by_account.get(account)
        state = dict.fromkeys(("reason", "until", "detail", "execution_id"))
        if hold and hold.active:
            state = {name: getattr(hold, name) for name in state}
        elif hop := next((self.network.down[each.id] for each in engines if each.id in self.network.down), None):
            state |= {"reason": "network_unreachable", "detail": f"No answer from {hop}."}
        names = [each.id for each in engines]
        unpriced = [id for id in unpriced_engines(self.catalogs.current()) if id in names]
        return {"id": account, "engines": names, "unpriced": unpriced, "held": bool(state["reason"]), **state}
