"""Going on with a run that a passing fault or a full context cut off. The new dispatch waits out any hold."""

from msgspec.structs import replace

from vivad.followup.continuation import Continuations
from vivad.followup.queries import next_of_order
from vivad.model.errors import VivaError
from vivad.model.execution import Execution
from vivad.model.language import english
from vivad.model.notice import NextStep
from vivad.model.settings import CONTINUE_AFTER_LIMIT, MAX_CONTINUATIONS
from vivad.policy.hold_rules import CAUSES
from vivad.policy.login_record import was_refreshable
from vivad.policy.queries import hold_of
from vivad.protocol.events import ExecutionNotContinued
from vivad.runs import queries
from vivad.store.store import Store
from vivad.system.component import component

CUT_OFF = ("rate_limited", "network_unreachable", "overloaded")  # by what passes
_MAY_GO_ON = (*CUT_OFF, "auth_failed", "context_full")


@component
class AutoContinue:
    store: Store
    continuations: Continuations

    def go_on(self, execution: Execution) -> None:
        if execution.stopped_on_request or not self._is_due(execution):
            return
        if self.continuations.is_followed_up(execution):
            return
        options, never_began = execution.options, _never_began(execution)
        if execution.failure_reason == "context_full":
            options = replace(options, prompt=self._prompt_of(execution))
        if options.max_cost is not None:
            spent = execution.cost_usd or execution.accounting.presumed_usd or 0
            options = replace(options, max_cost=options.max_cost - spent)
        try:
            with self.store.transaction():
                if not never_began:  # which is only waiting, however long the fault lasts
                    self._check_bounds(execution, options.max_cost)
                self.continuations.queue_next(execution, execution.request, None, options, automatic=True)
        except VivaError as error:
            self.store.journal.append(ExecutionNotContinued(error.message), execution)
            text = english(f"{execution.verdict}. It does not go on by itself: {error.message}.")
            self.store.notices.post(execution.id, "failure", text, NextStep("continue", execution.id), execution)

    def _is_due(self, execution: Execution) -> bool:
        wanted = execution.options.continue_after_limit or self.store.settings[CONTINUE_AFTER_LIMIT]
        match execution.failure_reason:
            case "rate_limited":
                return wanted
            case "network_unreachable" | "overloaded":
                return wanted or _never_began(execution)
            case "context_full":  # unless the brief alone fills it
                return execution.resumed or not execution.accounting.untouched
            case "auth_failed" if was_refreshable(execution.folder):
                return wanted
            case "auth_failed":  # Queued work that was sent to try a held login again keeps its place.
                hold = hold_of(self.store, execution.account)
                return bool(hold and hold.execution_id == execution.id and hold.strikes > 1 and _never_began(execution))
        return False

    def _prompt_of(self, execution: Execution) -> str | None:
        """What the full session was last told. A run that only resumed it was not told again."""
        while execution.resumed and execution.continues and not execution.options.prompt:
            execution = self.store[Execution].get(execution.continues)
        return execution.options.prompt

    def _check_bounds(self, execution: Execution, money: float | None) -> None:
        if money is not None and money <= 0:
            raise VivaError("CONFLICT", english("its cost limit is used up"), "")
        most = left = self.store.settings[MAX_CONTINUATIONS]
        while left:
            if not execution.continues:
                return
            execution = self.store[Execution].get(execution.continues)
            if execution.failure_reason not in _MAY_GO_ON:
                return
            left -= not _never_began(execution)
        raise VivaError("CONFLICT", english(f"it has been continued {most} times, which is max_continuations"), "")


def continuation_of(store: Store, execution: Execution) -> str | None:
    """The dispatch that goes on with a run that was cut off, or the round or the review that follows it."""
    if execution.failure_reason in _MAY_GO_ON:
        return queries.continuation(store, execution)
    ordered = execution.spec.order or execution.options.fix or execution.spec.reviewer
    return next_of_order(store, execution) if ordered else None


def _never_began(execution: Execution) -> bool:
    """It did not reach its model, so trying again can repeat nothing."""
    return execution.failure_reason in CAUSES and execution.accounting.untouched
