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


LIST = Command(
    "account.list",
    Arguments,
    list[AccountView],
    "List each account, and what holds its work back.",
    details="""
    An account is one login. A usage limit, an outage or a refused login puts it on hold: its queued work waits and says
    why, and other accounts go on. Holds outlast the daemon, and do not apply to interactive runs.

    Every hold is lifted when the engine's key or the CLI's settings change. When one runs out, one run goes first, and
    the rest follow once its model has answered.
    """,
)
RESUME = Command(
    "account.resume",
    OneAccount,
    Resumed,
    "Lift a hold, so that the account's work starts.",
    changes=True,
    details="""
    It also waives the test of the network. Before a run starts, Viva opens a TCP connection to the engine's proxy, from
    the usual variables or the CLI's settings, or else to its service. While that fails, the work stays queued.

    An address that you set is always tested. A CLI's built-in one is tested once a run has been seen to connect to it,
    until you waive the test. Before that it is tested only after a sleep or a failed connection, since a wrapper may
    send the CLI elsewhere. Where nothing is tested, a run starts, retries for limit_wait, and is queued again.
    opencode, pi and Qwen Code have no built-in address, so give their engines an `endpoint`.
    """,
)
SPENDING = Command(
    "spending",
    Period,
    Spending,
    "The estimated cost of the runs that have ended, by engine.",
    details="""
    A cost is tokens times the engine's `prices`, or else the CLI's own figure, or else the model's prices in the
    package genai-prices. Nothing is downloaded, so upgrade that package for newer models. It has none for Qwen at
    Alibaba, nor for coding plans.

    The model is the engine's or the one in the CLI's settings, with aliases such as `opus` followed. At a relay it has
    its maker's list price. A price that moves with the hour counts at its highest, and one that rises with a request's
    size at its first tier. Codex and Gemini CLI with no model named are priced as the default of their tested version.
    Name one to be exact. `shell` is free.
    """,
)
