"""Accounts, their holds, and what has been spent."""

from typing import Annotated

from msgspec import Struct

from vivad.model.options import Arguments, about
from vivad.protocol.command import Command, cli


class OneAccount(Arguments):
    id: Annotated[
        str, about("An account, or an engine."), cli(positional=True, metavar="ACCOUNT", complete="account.list:id")
    ]


class Period(Arguments):
    since: Annotated[str | None, about("How far back to count, such as 7d. Default: to midnight.")] = None


class AccountView(Struct):
    id: str
    engines: list[str]
    unpriced: list[str]
    held: bool = False
    reason: str | None = None
    detail: str | None = None
    until: str | None = None
    execution_id: str | None = None


class Resumed(Struct):
    id: str
    resumed: bool


class Total(Struct):
    runs: int
    cost_usd: float
    unpriced_runs: int  # counted apart, since they are not free


class EngineTotal(Total):
    engine: str


class Spending(Total):
    since: str
    engines: list[EngineTotal]
    daily_max_cost: float | None
    today_usd: float
    estimate: bool = True


LIST = Command("account.list", Arguments, list[AccountView], "List each account, and what holds its work back.")
RESUME = Command("account.resume", OneAccount, Resumed, "Lift a hold, so that the account's work starts.", changes=True)
SPENDING = Command("spending", Period, Spending, "The estimated cost of the runs that have ended, by engine.")
