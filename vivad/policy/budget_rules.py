"""What is left under which cost limit, who may start, and who must stop. All sums are USD."""

import math

from msgspec import Struct

from vivad.agents.prices import HOW_TO_PRICE, Basis
from vivad.model.accounting import Accounting
from vivad.model.language import english


class Allowance(Struct, frozen=True):
    """A run's limits. None is no limit."""

    own: float | None = None
    granted: float | None = None  # what its tightest grant has left
    daily: float | None = None
    spent_today: float = 0

    def left(self, spent: float = 0) -> dict[str, float]:
        """By the limit's name. What the run has `spent` is already in its grant's and the day's figures."""
        left = {}
        if self.own is not None:
            left[english(f"its limit of {self.own:g} USD")] = self.own - spent
        if self.granted is not None:
            left[english("its grant's cost limit")] = self.granted
        if self.daily is not None:
            left[english(f"the day's limit of {self.daily:g} USD")] = self.daily - self.spent_today
        return left

    def share(self, unreserved: float | None) -> float | None:
        """The limit that it starts with."""
        most = min(self.left().values(), default=None)
        return min(most, unreserved) if most and unreserved and unreserved > 0 else most

    def why_stop(self, cost: float | None, accounting: Accounting, reports_cost: bool) -> str | None:
        """Of a run that has used tokens. With `reports_cost`, its CLI tells dollars as it goes."""
        if not (left := self.left(cost or 0)):
            return None
        tightest = min(left, key=left.__getitem__)
        if cost is None and reports_cost:
            return english(f"Its CLI has no price for the model, so it cannot run under {tightest}. {HOW_TO_PRICE}")
        # The CLI keeps to its limit by exact figures. Implied ones are needed only once other runs have eaten into it.
        given = accounting.limit_usd if accounting.implied_prices else None
        stops_itself = given is not None and left[tightest] + (cost or 0) > given - 1e-6
        return english(f"It reached {tightest}.") if left[tightest] <= 0 and not stops_itself else None


def why_not_today(engine: str, basis: Basis | None, daily: float, spent: float) -> str | None:
    if basis is None:
        return english(f"engine {engine} cannot be priced, so it cannot run under daily_max_cost")
    used_up = basis != "free" and spent >= daily
    return english(f"the daily cost limit of {daily:g} USD is used up, until midnight") if used_up else None


def may_overspend(limits: list[float | None], left: float) -> bool:
    """Whether runs with these limits could, side by side, spend more than is left."""
    return len(limits) > 1 and sum(limit or math.inf for limit in limits) > left


def waits_for_share(own: float | None, granted: float | None, unreserved: float | None) -> bool:
    """With nothing reserved by others there is nothing to wait for, and the launch settles it."""
    return unreserved is not None and unreserved != granted and unreserved < (own or 0.01)
