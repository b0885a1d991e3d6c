"""A run that tells its cost only at its end holds a part of a shared limit until then, so nothing is spent twice."""

import math

from vivad.agents.members import Members
from vivad.agents.prices import implied_prices
from vivad.model.execution import Dispatch, Execution
from vivad.model.language import english
from vivad.policy import queries
from vivad.policy.budget_rules import may_overspend, waits_for_share
from vivad.policy.grants import Grants
from vivad.runs.queue import Queue
from vivad.store.store import Store
from vivad.system.component import component


@component
class Reserves:
    store: Store
    grants: Grants
    members: Members
    queue: Queue

    def __post_init__(self) -> None:
        self._implied: dict[tuple[str, str | None], bool] = {}  # by engine and model, until a run ends

    def crowds(self, dispatch: Dispatch, left: float) -> bool:
        """Whether it and the active runs could together spend more than is `left`, without Viva seeing it in time."""
        together = [dispatch, *filter(self._pays, self.queue.active())]
        return may_overspend([item.options.max_cost for item in together], left) and any(map(self._unseen, together))

    def forget_prices(self, execution: Execution) -> None:
        self.store.after_commit(self._implied.clear)

    def _pays(self, item: Dispatch | Execution) -> bool:
        assignee = self.members.of(item)
        return assignee is not None and assignee.tariff.basis != "free"

    def _unseen(self, item: Dispatch | Execution) -> bool:
        assignee = self.members.of(item)
        if not (assignee and assignee.tariff.needs_implied_prices):
            return False
        if isinstance(item, Execution):
            return not item.accounting.implied_prices
        if (key := (assignee.engine.id, assignee.engine.model)) not in self._implied:
            self._implied[key] = bool(implied_prices(self.store, assignee.engine, assignee.tariff))
        return not self._implied[key]

    def free(self, dispatch: Dispatch) -> float | None:
        """USD that are neither spent nor held by other runs, under its tightest grant."""
        left = self.grants.budgets(dispatch.id)
        # A run that waits for others holds nothing, or they could never start.
        for item in self.queue.active() if left else ():
            if item.id != dispatch.id and item.request.kind == "worker" and (held := self._held(item)):
                id = item.dispatch_id if isinstance(item, Execution) else item.id
                for grant in queries.charged_grants(self.store, id):
                    if grant.id in left:
                        left[grant.id] -= held
        return min(left.values(), default=None)

    def _held(self, item: Dispatch | Execution) -> float:
        assignee = self.members.of(item)
        late = assignee and assignee.tariff.tells_cost_late
        return (item.options.max_cost or math.inf) if late else 0

    def why_wait(self, dispatch: Dispatch) -> str | None:
        if dispatch.request.kind != "worker" or not self._held(dispatch):
            return None
        if not waits_for_share(dispatch.options.max_cost, self.grants.cost_left(dispatch.id), self.free(dispatch)):
            return None
        return english(
            "other runs hold its grant's money until they end; give each a --max-cost to run them side by side"
        )
