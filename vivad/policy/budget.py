"""Cost limits: a run's own, its grants', and the day's."""

from dataclasses import replace
from datetime import date, datetime, time, timedelta
from functools import partial

from vivad.agents.members import Members, ResolvedMember
from vivad.agents.outcome import Outcome
from vivad.agents.prices import HOW_TO_PRICE, accounting_for
from vivad.agents.readers import READERS
from vivad.agents.tariffs import Tariffs
from vivad.model.errors import VivaError
from vivad.model.execution import Dispatch, Execution, RunSpec
from vivad.model.language import english
from vivad.model.notice import NextStep
from vivad.model.options import RunOptions
from vivad.model.record import stamp
from vivad.model.settings import DAILY_MAX_COST
from vivad.policy import queries
from vivad.policy.budget_rules import Allowance, why_not_today
from vivad.policy.grants import Grants
from vivad.policy.reserves import Reserves
from vivad.runs.plan import Plan
from vivad.runs.queue import Queue
from vivad.runs.run import Run
from vivad.runs.runs import Runs
from vivad.store.store import Store
from vivad.system.alarms import Alarms
from vivad.system.component import component

NOTICE = "spending"
_UNCOUNTABLE = english(
    "Its tokens cannot be counted. Run it without a cost limit, or give a free engine `prices` of 0."
)
_ALONE = english(
    "under daily_max_cost, an engine's first run goes alone to learn its prices; give each a --max-cost to share"
)


@component
class Budget:
    store: Store
    alarms: Alarms
    tariffs: Tariffs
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
            self._settled = {day: queries.spent_since(self.store, day)}
        live = (run for run in self.runs.live.values() if not run.execution.settled)
        return self._settled[day] + sum(run.execution.cost_usd or run.cost_usd or 0 for run in live)

    def note_on_limit(self, limit: float | None) -> str | None:
        return None if limit is None else self.tariffs.unpriced_note()

    def _allowance(self, dispatch_id: str, options: RunOptions) -> Allowance:
        daily = None if options.interactive else self.store.settings[DAILY_MAX_COST]
        return Allowance(
            options.max_cost, self.grants.cost_left(dispatch_id), daily, self.spent_today() if daily else 0
        )

    def require_price(self, dispatch: Dispatch, assignee: ResolvedMember) -> RunSpec:
        unpriced = assignee.tariff.of_run(dispatch.options.interactive).basis is None
        if unpriced and (limits := self._allowance(dispatch.id, dispatch.options).left()):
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
        basis, spent = assignee.tariff.basis, self.spent_today()
        if why := why_not_today(assignee.engine.id, basis, cap, spent):
            return why
        return _ALONE if basis != "free" and self.reserves.crowds(dispatch, cap - spent) else None

    async def allot(self, plan: Plan) -> None:
        tariff = await self.tariffs.settled(plan.assignee.engine, plan.assignee.worker)
        dispatch, assignee = plan.dispatch, replace(plan.assignee, tariff=tariff)
        self.require_price(dispatch, assignee)  # the member's engine may have changed since
        if tariff.basis != "free":
            allowance = self._allowance(dispatch.id, dispatch.options)
            if allowance.granted is not None and allowance.granted <= 0:
                raise VivaError("FORBIDDEN", "its grant's cost limit is used up", "Revoke the grant, or issue another.")
            plan.max_cost = allowance.share(None if allowance.granted is None else self.reserves.free(dispatch))
        plan.execution.accounting = accounting_for(
            self.store, assignee.engine, assignee.worker, tariff.of_run(dispatch.options.interactive), plan.max_cost
        )

    def enforce(self, run: Run, live: Outcome) -> None:
        execution = run.execution
        if live.finished or execution.accounting.priced_by == "free" or not any((live.usage or {}).values()):
            return
        allowance = self._allowance(execution.dispatch_id, execution.options)
        if detail := allowance.why_stop(live.cost_usd, execution.accounting, READERS[execution.reader or ""].live_cost):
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
        self.alarms.set(NOTICE, _midnight(1) + 0.01, self.review)
        if not queries.has_notice(self.store, NOTICE):
            text = english(
                f"The daily cost limit of {cap:g} USD is used up. Work that costs money waits until midnight."
            )
            self.store.notices.post(NOTICE, "hold", text, NextStep("raise_daily_limit"))


def _midnight(days_ahead: int) -> float:
    """When today began on the owner's clock, or a later day."""
    return datetime.combine(date.today() + timedelta(days_ahead), time()).timestamp()


def today() -> str:
    return stamp(_midnight(0))
