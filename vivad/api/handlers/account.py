"""Accounts, their holds, and what has been spent."""

import time
from functools import partial
from itertools import groupby
from operator import attrgetter
from typing import Annotated, Any

from vivad.agents.catalog.records import Engine
from vivad.agents.prices import unpriced_engines
from vivad.api.call import Call
from vivad.api.command import Id, command
from vivad.model.errors import VivaError
from vivad.model.moments import parse_duration
from vivad.model.options import Arguments, about
from vivad.model.record import stamp
from vivad.policy.budget import DAILY, Budget
from vivad.policy.holds import Holds
from vivad.policy.network import Network
from vivad.policy.spending import today, totals
from vivad.viva import Viva


class Period(Arguments):
    since: Annotated[str | None, about("How far back to count, such as 7d. Default: to midnight.")] = None


@command("account.list")
def list_(call: Call, args: Arguments) -> list[dict[str, Any]]:
    """Each login that engines spend, and what holds its work back."""
    return [_view(call.viva, account, engines) for account, engines in _accounts(call.viva).items()]


@command("account.resume", changes=True)
def resume(call: Call, args: Id) -> dict[str, Any]:
    """Lift an account's hold, so that its work starts. An engine's id stands for its account."""
    viva, accounts = call.viva, _accounts(call.viva)
    engine = viva.catalog().engines.get(args.id)
    account = engine.account_id if engine and args.id not in accounts else args.id
    if account not in accounts:
        raise VivaError("NOT_FOUND", f"there is no account or engine {args.id[:80]!r}", "See `vivactl account list`.")
    waived = [viva[Network].waive(each.id) for each in accounts[account]]
    return {"id": account, "resumed": viva[Holds].lift(account, "the owner resumed it") or any(waived)}


@command("spending")
async def spending(call: Call, args: Period) -> dict[str, Any]:
    """The estimated cost of the runs that have ended, by engine. Runs without a price are counted apart."""
    viva = call.viva
    since = stamp(time.time() - parse_duration(args.since)) if args.since else today()

    daily = {"daily_max_cost": viva.settings[DAILY], "today_usd": round(viva[Budget].spent_today(), 8)}
    return await viva.read_aside(partial(totals, since=since)) | daily


def _accounts(viva: Viva) -> dict[str, list[Engine]]:
    account_of = attrgetter("account_id")
    engines = sorted(viva.catalog().engines.values(), key=account_of)
    held: dict[str, list[Engine]] = {account: [] for account in viva[Holds].by_account}
    return held | {account: list(group) for account, group in groupby(engines, account_of)}


def _view(viva: Viva, account: str, engines: list[Engine]) -> dict[str, Any]:
    hold = viva[Holds].by_account.get(account)
    state = dict.fromkeys(("reason", "until", "detail", "execution_id"))
    if hold and hold.active:
        state = {name: getattr(hold, name) for name in state}
    elif hop := next((viva[Network].down[each.id] for each in engines if each.id in viva[Network].down), None):
        state |= {"reason": "network_unreachable", "detail": f"No answer from {hop}."}
    names = [each.id for each in engines]
    unpriced = [id for id in unpriced_engines(viva.catalog()) if id in names]
    return {"id": account, "engines": names, "unpriced": unpriced, "held": bool(state["reason"]), **state}
