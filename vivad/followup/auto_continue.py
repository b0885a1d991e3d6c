"""Going on with a run that a usage limit or the network cut off. The new dispatch waits out the account's hold."""

from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from vivad.followup.continuation import Continuations
from vivad.model.errors import VivaError
from vivad.model.execution import Execution
from vivad.runs import queries
from vivad.store.settings import Setting
from vivad.store.store import Store
from vivad.system.component import component

ALWAYS = Setting("continue_after_limit", bool, False, "Whether every run goes on after a usage limit has reset.")
MOST = Setting(
    "max_continuations", Annotated[int, Meta(ge=0, le=100)], 3, "How often in a row a cut-off run goes on by itself."
)
CUT_OFF = ("rate_limited", "network_unreachable")


@component
class AutoContinue:
    store: Store
    continuations: Continuations

    def go_on(self, execution: Execution) -> None:
        options = execution.options
        never_began = _never_began(execution)
        asked = options.continue_after_limit or self.store.settings[ALWAYS]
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
            self.store.journal.append("execution.not_continued", execution, reason=error.message)
            text = f"{execution.verdict}. It does not go on by itself: {error.message}."
            self.store.notices.post(execution.id, "failure", text, f"vivactl continue {execution.id}", execution)

    def _check_bounds(self, execution: Execution, money: float | None) -> None:
        if money is not None and money <= 0:
            raise VivaError("CONFLICT", "its cost limit is used up", "")
        most = left = self.store.settings[MOST]
        while left:
            if not execution.continues:
                return
            execution = self.store[Execution].get(execution.continues)
            if execution.failure_reason not in CUT_OFF:
                return
            left -= not _never_began(execution)
        raise VivaError("CONFLICT", f"it has been continued {most} times, which is max_continuations", "")


def continuation_of(store: Store, execution: Execution) -> str | None:
    """The dispatch that goes on with a run that was cut off."""
    return queries.continuation(store, execution) if execution.failure_reason in CUT_OFF else None


def _never_began(execution: Execution) -> bool:
    """It did not reach its model, so trying again can repeat nothing."""
    return execution.failure_reason == "network_unreachable" and execution.accounting.untouched
