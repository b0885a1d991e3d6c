"""Accounts, their holds, and what has been spent."""

import time
from functools import partial
from itertools import groupby
from operator import attrgetter

from vivad.agents.catalog.files import Catalogs
from vivad.agents.catalog.records import Engine
from vivad.agents.tariffs import Tariffs
from vivad.api.call import Call
from vivad.api.command import handles
from vivad.model.errors import VivaError
from vivad.model.moments import parse_duration
from vivad.model.options import Arguments
from vivad.model.record import stamp
from vivad.model.settings import DAILY_MAX_COST
from vivad.policy.budget import Budget, today
from vivad.policy.holds import Holds
from vivad.policy.network import Network
from vivad.policy.queries import spent_by_engine
from vivad.protocol import account as protocol
from vivad.protocol.command import reply_from
from vivad.store.store import Store
from vivad.system.component import component


@component
class AccountHandlers:
    store: Store
    catalogs: Catalogs
    budget: Budget
    holds: Holds
    network: Network
    tariffs: Tariffs

    @handles(protocol.LIST)
    def list_(self, call: Call, args: Arguments) -> list[protocol.AccountView]:
        return [self._view(account, engines) for account, engines in self._accounts().items()]

    @handles(protocol.RESUME)
    def resume(self, call: Call, args: protocol.OneAccount) -> protocol.Resumed:
        accounts = self._accounts()
        engine = self.catalogs.current().engines.get(args.id)
        account = engine.account_id if engine and args.id not in accounts else args.id
        if account not in accounts:
            raise VivaError(
                "NOT_FOUND", f"there is no account or engine {args.id[:80]!r}", "See `vivactl account list`."
            )
        waived = [self.network.waive(each.id) for each in accounts[account]]
        return protocol.Resumed(account, self.holds.resume(account) or any(waived))

    @handles(protocol.SPENDING)
    async def spending(self, call: Call, args: protocol.Period) -> protocol.Spending:
        since = stamp(time.time() - parse_duration(args.since)) if args.since else today()
        engines = await self.store.read_aside(partial(spent_by_engine, since=since))
        return protocol.Spending(
            runs=sum(each.runs for each in engines),
            cost_usd=round(sum(each.cost_usd for each in engines), 8),
            unpriced_runs=sum(each.unpriced_runs for each in engines),
            since=since,
            engines=engines,
            daily_max_cost=self.store.settings[DAILY_MAX_COST],
            today_usd=round(self.budget.spent_today(), 8),
        )

    def _accounts(self) -> dict[str, list[Engine]]:
        account_of = attrgetter("account_id")
        engines = sorted(self.catalogs.current().engines.values(), key=account_of)
        held: dict[str, list[Engine]] = {hold.account: [] for hold in self.holds.all()}
        return held | {account: list(group) for account, group in groupby(engines, account_of)}

    def _view(self, account: str, engines: list[Engine]) -> protocol.AccountView:
        names = [each.id for each in engines]
        unpriced = [id for id in self.tariffs.unpriced() if id in names]
        if hold := next((each for each in self.holds.all() if each.account == account and each.active), None):
            return reply_from(protocol.AccountView, hold, id=account, engines=names, unpriced=unpriced, held=True)
        if hop := next(filter(None, map(self.network.down.get, names)), None):
            return protocol.AccountView(account, names, unpriced, True, "network_unreachable", f"No answer from {hop}.")
        return protocol.AccountView(account, names, unpriced)
