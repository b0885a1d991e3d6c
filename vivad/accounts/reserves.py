"""A run that tells its cost only at its end holds a part of its grant's money until then, so none is spent twice."""

import math

from vivad.accounts.prices import tells_cost_late
from vivad.dispatch.crew import Crews
from vivad.dispatch.queue import Queue
from vivad.grants.ledger import Ledger
from vivad.model.execution import Dispatch, Execution
from vivad.viva import Viva


class Reserves:
    def __init__(self, viva: Viva) -> None:
        self._viva = viva
        viva.hooks.admit.append(self._admit)

    def free(self, dispatch: Dispatch) -> float | None:
        """USD that are neither spent nor held by other runs, under its tightest grant."""
        left = self._viva[Ledger].budgets(dispatch.id)
        # A run that waits for others holds nothing, or they could never start.
        for item in self._viva[Queue].active() if left else ():
            if item.id != dispatch.id and item.request.kind == "worker" and (held := self._held(item)):
                id = item.dispatch_id if isinstance(item, Execution) else item.id
                for (grant_id,) in self._viva.store.execute("SELECT grant_id FROM charges WHERE dispatch_id = ?", id):
                    if grant_id in left:
                        left[grant_id] -= held
        return min(left.values(), default=None)

    def _held(self, item: Dispatch | Execution) -> float:
        crew = self._viva[Crews].of(item)
        return (item.options.max_cost or math.inf) if crew and tells_cost_late(crew.engine, crew.worker) else 0

    def _admit(self, dispatch: Dispatch) -> str | None:
        if dispatch.request.kind != "worker" or not self._held(dispatch):
            return None
        free = self.free(dispatch)
        # With nothing held by others there is nothing to wait for, and the launch settles it.
        if (
            free is None
            or free == self._viva[Ledger].cost_left(dispatch.id)
            or free >= (dispatch.options.max_cost or 0.01)
        ):
            return None
        return "other runs hold its grant's money until they end; give each a --max-cost to run them side by side"
