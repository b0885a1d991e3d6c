"""Cost limits: a run's own, its grants', and the day's."""

from functools import partial

from vivad.agents.members import Members, ResolvedMember
from vivad.agents.outcome import Outcome
from vivad.agents.prices import HOW_TO_PRICE, accounting_for, basis_of, implied_prices, unpriced_note
from vivad.agents.readers import READERS
from vivad.model.errors import VivaError
from vivad.model.execution import Dispatch, Execution, Notice
from vivad.model.options import Dollars, RunOptions
from vivad.policy.grants import Grants
from vivad.policy.reserves import Reserves
from vivad.policy.spending import midnight, today
from vivad.runs.plan import Plan
from vivad.runs.queue import Queue
from vivad.runs.runs import Run, Runs
from vivad.store.settings import Setting
from vivad.viva import Viva

DAILY: Setting[float | None] = Setting(
    "daily_max_cost",
    Dollars | None,
    None,
    "The most USD, as estimated, that all runs may spend from midnight to midnight.",
    note=lambda viva, value: None if value is None else unpriced_note(viva.catalog()),
)
NOTICE = "spending"
_UNCOUNTABLE = "Its tokens cannot be counted. Run it without a cost limit, or give a free engine `prices` of 0."
_ALONE = "under daily_max_cost, an engine's first run goes alone to learn its prices; give each a --max-cost to share"
_SPENT_SINCE = """SELECT (SELECT total(cost_usd) FROM executions WHERE cost_usd > 0 AND settled AND finished_at >= ?1)
    + total(json_extract(accounting, '$.presumed_usd')) FROM executions
    WHERE json_extract(accounting, '$.presumed_usd') > 0 AND settled AND finished_at >= ?1"""


class Budget:
    def __init__(self, viva: Viva) -> None:
        self._viva = viva
        self._settled: dict[str, float] = {}  # today's sum, once it has been asked for
        viva.hooks.accept.append(self._accept)
        viva.hooks.admit.append(self._admit)
        viva.hooks.prepare.append(self._prepare)
        viva.hooks.settled.append(self._count)
        viva.hooks.configured.append(self._review)
        viva.hooks.ready.append(self._review)
        viva.hooks.progressed.append(self._progress)

    def spent_today(self) -> float:
        """With what the live runs have reported so far."""
        if (day := today()) not in self._settled:
            self._settled = {day: self._viva.store.value(_SPENT_SINCE, day)}
        live = (run for run in self._viva[Runs].live.values() if not run.execution.settled)
        return self._settled[day] + sum(run.execution.cost_usd or run.cost_usd or 0 for run in live)

    def _left(self, dispatch_id: str, options: RunOptions, spent: float = 0) -> dict[str, float]:
        """What remains under each limit of a run that has `spent` so much, by the limit's name."""
        left = {}
        if options.max_cost is not None:
            left[f"its limit of {options.max_cost:g} USD"] = options.max_cost - spent
        if (granted := self._viva[Grants].cost_left(dispatch_id)) is not None:
            left["its grant's cost limit"] = granted
        if (cap := self._viva.settings[DAILY]) is not None and not options.interactive:
            left[f"the day's limit of {cap:g} USD"] = cap - self.spent_today()
        return left

    def _accept(self, dispatch: Dispatch, assignee: ResolvedMember) -> None:
        unpriced = basis_of(assignee.engine, assignee.worker, dispatch.options.interactive) is None
        if unpriced and (limits := self._left(dispatch.id, dispatch.options)):
            what = "an interactive run" if dispatch.options.interactive else f"engine {assignee.engine.id}"
            countable = assignee.worker.reader and not dispatch.options.interactive
            hint = HOW_TO_PRICE if countable else _UNCOUNTABLE
            raise VivaError(
                "UNAVAILABLE", f"{what} cannot be priced, so it cannot run under {next(iter(limits))}", hint
            )

    def _admit(self, dispatch: Dispatch) -> str | None:
        cap = self._viva.settings[DAILY]
        if cap is None or dispatch.options.interactive or not (assignee := self._viva[Members].of(dispatch)):
            return None
        basis = basis_of(assignee.engine, assignee.worker)
        if basis is None:
            return f"engine {assignee.engine.id} cannot be priced, so it cannot run under daily_max_cost"
        if basis == "free":
            return None
        if (left := cap - self.spent_today()) <= 0:
            return f"the daily cost limit of {cap:g} USD is used up, until midnight"
        return _ALONE if self._viva[Reserves].crowds(dispatch, left) else None

    async def _prepare(self, plan: Plan) -> None:
        dispatch, assignee = plan.dispatch, plan.assignee
        self._accept(dispatch, assignee)  # the member's engine may have changed since
        if basis_of(assignee.engine, assignee.worker) != "free":
            if (granted := self._viva[Grants].cost_left(dispatch.id)) is not None and granted <= 0:
                raise VivaError("FORBIDDEN", "its grant's cost limit is used up", "Revoke the grant, or issue another.")
            plan.max_cost = min(self._left(dispatch.id, dispatch.options).values(), default=None)
            if plan.max_cost and (free := self._viva[Reserves].free(dispatch) or 0) > 0:
                plan.max_cost = min(plan.max_cost, free)
        plan.execution.accounting = accounting_for(
            assignee.engine, assignee.worker, dispatch.options.interactive, plan.max_cost
        )
        if not dispatch.options.interactive and (
            implied := implied_prices(self._viva.store, assignee.engine, assignee.worker)
        ):
            plan.execution.accounting["implied_prices"] = implied

    def _progress(self, run: Run, live: Outcome) -> None:
        execution = run.execution
        if live.finished or execution.accounting.get("priced_by") == "free" or not any((live.usage or {}).values()):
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
        self._viva.persist_soon(partial(self._viva[Runs].stop, run, "over_budget", detail))

    def _count(self, execution: Execution) -> None:
        if execution.cost_usd or "presumed_usd" in execution.accounting:
            self._viva.store.after_commit(self._recount)

    def _recount(self) -> None:
        self._settled.clear()
        self._review()

    def _review(self) -> None:
        self._viva.persist_soon(self._tell_owner)

    def _tell_owner(self) -> None:
        viva, cap = self._viva, self._viva.settings[DAILY]
        if cap is None or self.spent_today() < cap:
            viva.notices.clear(NOTICE)
            viva[Queue].wake()
            return
        viva.alarms.set(NOTICE, midnight(1) + 0.01, self._review)
        if not viva.store[Notice].first("id = ?", NOTICE):
            text = f"The daily cost limit of {cap:g} USD is used up. Work that costs money waits until midnight."
            viva.notices.post(NOTICE, "hold", text, "vivactl config set daily_max_cost USD")


def _stops_itself(execution: Execution, allowance: float) -> bool:
    """The CLI keeps to its limit by exact figures. Implied ones are needed only once other runs have eaten into it."""
    given = execution.accounting.get("limit_usd")
    return "implied_prices" in execution.accounting and given is not None and allowance > given - 1e-6
