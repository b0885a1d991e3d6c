"""What an execution keeps of its prices and its cost limit."""

from typing import Literal

from msgspec import Struct


class Accounting(Struct, frozen=True, omit_defaults=True):
    """How a run is priced and limited. It keeps the prices, since the catalog may change."""

    #: The first that applies: `free`; the `engine`'s prices; the `cli`'s own figure, for a model that it knows; the
    #: `table` of genai-prices. With none, `cost_usd` is null, and totals count the run apart as unpriced.
    priced_by: Literal["free", "engine", "table", "cli"] | None
    estimate: bool = False  #: Every cost but a free run's is one.
    prices: dict[str, float] | None = None  #: The prices used.
    #: Claude Code tells dollars only in its result. Until then its tokens go by what the engine's last priced run cost,
    #: presuming the same share of output, up to half the cost. That lets concurrent runs share a limit, and gives a
    #: stopped run a cost.
    implied_prices: dict[str, float] | None = None
    limit_usd: float | None = None  #: What was left of its tightest limit at its start.
    #: `live` stops the run after the model call that passes the limit. `between_runs` lets it finish, whatever it
    #: costs, and holds back the work after it.
    enforced: Literal["live", "between_runs"] | None = None
    exceeded: bool | None = None  #: It passed that limit.
    #: What counts against limits for a run that ended without a price, up to `limit_usd`.
    presumed_usd: float | None = None
    untouched: bool = False  #: The model never answered.
    skills: list[str] = []  #: Those that it loaded: the CLI's skill tool, or a read of `SKILL.md`, succeeded.
    model: str | None = None  #: What the engine came to, if not the name that it gives.
