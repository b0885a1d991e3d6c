"""Cost limits: a run's own, its grants', and the day's."""

from functools import partial

from vivad.agents.catalog.files import Catalogs
from vivad.agents.members import Members, ResolvedMember
from vivad.agents.outcome import Outcome
from vivad.agents.prices import HOW_TO_PRICE, accounting_for, basis_of, unpriced_note
from vivad.agents.readers import READERS
from vivad.model.errors import VivaError
from vivad.model.execution import Dispatch, Execution, RunSpec
from vivad.model.notice import NextStep, Notice
from vivad.model.options import RunOptions
from vivad.model.settings import DAILY_MAX_COST
from vivad.policy.grants import Grants
from vivad.policy.reserves import Reserves
from vivad.policy.spending import midnight, today
from vivad.runs.plan import Plan
from vivad.runs.queue import Queue
from vivad.runs.runs import Run, Runs
from vivad.store.store import Store
from vivad.system.alarms import Alarms
from vivad.system.component import component

NOTICE = "spending"
_UNCOUNTABLE = "Its tokens cannot be counted. Run it without a cost limit, or give a free engine `prices` of 0."
_ALONE = "under daily_max_cost, an engine's first run goes alone to learn its prices; give each a --max-cost to share"
_SPENT_SINCE = """SELECT (SELECT total(cost_usd) FROM executions WHERE cost_usd > 0 AND settled AND finished_at >= ?1)
    + total(json_extract(accounting, '$.presumed_usd')) FROM executions
    WHERE json_extract(accounting, '$.presumed_usd') > 0 AND settled AND finished_at >= ?1"""


@component
class Budget:
    store: Store
    alarms: Alarms
    catalogs: Catalogs
    grants: Grants
    members: Members
    queue: Queue
    reserves: Reserves
    runs: Runs

    def __post_init__(self) -> None:
        self._settled: dict[str, float] = {}  # today's sum, once it has been asked for

    def spent_today(self) -> float:
        """With what the live runs have reported so far."""
        if (day := today()) not in self._settled:
            self._settled = {day: self.store.value(_SPENT_SINCE, day)}
        live = (run for run in self.runs.live.values() if not run.execution.settled)
        return self._settled[day] + sum(run.execution.cost_usd or run.cost_usd or 0 for run in live)

    def note_on_limit(self, limit: float | None) -> str | None:
        return None if limit is None else unpriced_note(self.catalogs.current())

    def _left(self, dispatch_id: str, options: RunOptions, spent: float = 0) -> dict[str, float]:
        """What remains under each limit of a run that has `spent` so much, by the limit's name."""
        left = {}
        if options.max_cost is not None:
            left[f"its limit of {options.max_cost:g} USD"] = options.max_cost - spent
        if (granted := self.grants.cost_left(dispatch_id)) is not None:
            left["its grant's cost limit"] = granted
        if (cap := self.store.settings[DAILY_MAX_COST]) is not None and not options.interactive:
            left[f"the day's limit of {cap:g} USD"] = cap - self.spent_today()
        return left

    def require_price(self, dispatch: Dispatch, assignee: ResolvedMember) -> RunSpec:
        unpriced = basis_of(assignee.engine, assignee.worker, dispatch.options.interactive) is None
        if unpriced and (limits := self._left(dispatch.id, dispatch.options)):
            what = "an interactive run" if dispatch.options.interactive else f"engine {assignee.engine.id}"
            countable = assignee.worker.reader and not dispatch.options.interactive
            hint = HOW_TO_PRICE if countable else _UNCOUNTABLE
            raise VivaError(
                "UNAVAILABLE", f"{what} cannot be priced, so it cannot run under {next(iter(limits))}", hint
            )
        return dispatch.spec

    def why_wait(self, dispatch: Dispatch) -> str | None:
        cap = self.store.settings[DAILY_MAX_COST]
        if cap is None or dispatch.options.interactive or not (assignee := self.members.of(dispatch)):
            return None
        basis = basis_of(assignee.engine, assignee.worker)
        if basis is None:
            return f"engine {assignee.engine.id} cannot be priced, so it cannot run under daily_max_cost"
        if basis == "free":
            return None
        if (left := cap - self.spent_today()) <= 0:
            return f"the daily cost limit of {cap:g} USD is used up, until midnight"
        return _ALONE if self.reserves.crowds(dispatch, left) else None

    async def allot(self, plan: Plan) -> None:
        dispatch, assignee = plan.dispatch, plan.assignee
        self.require_price(dispatch, assignee)  # the member's engine may have changed since
        if basis_of(assignee.engine, assignee.worker) != "free":
            if (granted := self.grants.cost_left(dispatch.id)) is not None and granted <= 0:
                raise VivaError("FORBIDDEN", "its grant's cost limit is used up", "Revoke the grant, or issue another.")
            plan.max_cost = min(self._left(dispatch.id, dispatch.options).values(), default=None)
            if plan.max_cost and (free := self.reserves.free(dispatch) or 0) > 0:
                plan.max_cost = min(plan.max_cost, free)
        plan.execution.accounting = accounting_for(
            self.store, assignee.engine, assignee.worker, dispatch.options.interactive, plan.max_cost
        )

    def enforce(self, run: Run, live: Outcome) -> None:
        execution = run.execution
        if live.finished or execution.accounting.priced_by == "free" or not any((live.usage or {}).values()):
            return
        left = self._left(execution.dispatch_id, execution.options, live.cost_usd or 0)
        if not left:
            return
        tightest = min(left, key=left.__getitem__)
        if live.cost_usd is None and READERS[execution.reader or ""].live_cost:
            detail = f"Its CLI has no price for the model, so it cannot run under {tightest}. {HOW_TO_PRICE}"
        elif left[tightest] <= 0 and not _stops_itself(execution, left[tightest] + (live.cost_usd or 0)):
            detail = f"It reached {tightest}."
        else:
            return
        self.store.persist_soon(partial(self.runs.stop, run, "over_budget", detail))

    def count(self, execution: Execution) -> None:
        if execution.cost_usd or execution.accounting.presumed_usd:
            self.store.after_commit(self._recount)

    def _recount(self) -> None:
        self._settled.clear()
        self.review()

    def review(self) -> None:
        self.store.persist_soon(self._tell_owner)

    def _tell_owner(self) -> None:
        cap = self.store.settings[DAILY_MAX_COST]
        if cap is None or self.spent_today() < cap:
            self.store.notices.clear(NOTICE)
            self.queue.wake()
            return
        self.alarms.set(NOTICE, midnight(1) + 0.01, self.review)
        if not self.store[Notice].first("id = ?", NOTICE):
            text = f"The daily cost limit of {cap:g} USD is used up. Work that costs money waits until midnight."
            self.store.notices.post(NOTICE, "hold", text, NextStep("raise_daily_limit"))


def _stops_itself(execution: Execution, allowance: float) -> bool:
    """The CLI keeps to its limit by exact figures. Implied ones are needed only once other runs have eaten into it."""
    given = execution.accounting.limit_usd
    return bool(execution.accounting.implied_prices) and given is not None and allowance > given - 1e-6
