"""Going on with a run that a usage limit or the network cut off. The new dispatch waits out the account's hold."""

from msgspec.structs import replace

from vivad.followup.continuation import Continuations
from vivad.followup.queries import next_of_order
from vivad.model.errors import VivaError
from vivad.model.execution import Execution
from vivad.model.notice import NextStep
from vivad.model.settings import CONTINUE_AFTER_LIMIT, MAX_CONTINUATIONS
from vivad.protocol.events import ExecutionNotContinued
from vivad.runs import queries
from vivad.store.store import Store
from vivad.system.component import component

CUT_OFF = ("rate_limited", "network_unreachable")


@component
class AutoContinue:
    store: Store
    continuations: Continuations

    def go_on(self, execution: Execution) -> None:
        options = execution.options
        never_began = _never_began(execution)
        asked = options.continue_after_limit or self.store.settings[CONTINUE_AFTER_LIMIT]
        if execution.failure_reason not in CUT_OFF or not (asked or never_began) or execution.stopped_on_request:
            return
        if options.max_cost is not None:
            spent = execution.cost_usd or execution.accounting.presumed_usd or 0
            options = replace(options, max_cost=options.max_cost - spent)
        try:
            with self.store.transaction():
                if not never_began:  # which is only waiting, however long the network is down
                    self._check_bounds(execution, options.max_cost)
                self.continuations.queue_next(execution, execution.request, None, options, automatic=True)
        except VivaError as error:
            self.store.journal.append(ExecutionNotContinued(error.message), execution)
            text = f"{execution.verdict}. It does not go on by itself: {error.message}."
            self.store.notices.post(execution.id, "failure", text, NextStep("continue", execution.id), execution)

    def _check_bounds(self, execution: Execution, money: float | None) -> None:
        if money is not None and money <= 0:
            raise VivaError("CONFLICT", "its cost limit is used up", "")
        most = left = self.store.settings[MAX_CONTINUATIONS]
        while left:
            if not execution.continues:
                return
            execution = self.store[Execution].get(execution.continues)
            if execution.failure_reason not in CUT_OFF:
                return
            left -= not _never_began(execution)
        raise VivaError("CONFLICT", f"it has been continued {most} times, which is max_continuations", "")


def continuation_of(store: Store, execution: Execution) -> str | None:
    """The dispatch that goes on with a run that was cut off, or the round or the review that follows it."""
    if execution.failure_reason in CUT_OFF:
        return queries.continuation(store, execution)
    ordered = execution.spec.order or execution.options.fix or execution.spec.reviewer
    return next_of_order(store, execution) if ordered else None


def _never_began(execution: Execution) -> bool:
    """It did not reach its model, so trying again can repeat nothing."""
    return execution.failure_reason == "network_unreachable" and execution.accounting.untouched
