"""A trigger's tasks run one after the other. They wait in the queue, where the owner sees them and can stop them."""

from vivad.model.execution import Dispatch
from vivad.model.language import english
from vivad.model.trigger import OnRequest
from vivad.runs.plan import Plan
from vivad.runs.runs import Runs
from vivad.schedule import queries
from vivad.schedule.firing import Firings
from vivad.schedule.results import Results, backlog, results_section
from vivad.store.store import Store
from vivad.system.component import component


@component
class Turns:
    store: Store
    firings: Firings
    results: Results
    runs: Runs

    def why_wait(self, dispatch: Dispatch) -> str | None:
        """The limits that a request passed as it came may have been reached while it waited."""
        firing = queries.firing_of(self.store, dispatch.task_id) if dispatch.request.kind == "schedule" else None
        if not firing or firing.stage != "waiting":
            return None
        if ahead := self.firings.ahead_of(firing):
            return ahead
        if not (trigger := queries.by_id(self.store, firing.schedule_id)):
            return None
        if trigger.status == "paused":
            return english(f"the trigger {trigger.name} is paused")
        unmerged = self.results.open_results(trigger)
        return backlog(unmerged) if 0 < trigger.terms.unmerged_limit <= len(unmerged) else None

    async def brief(self, plan: Plan) -> None:
        """An earlier request may have had the same cause."""
        trigger = queries.by_id(self.store, plan.task.schedule_id) if plan.task.schedule_id else None
        if trigger and isinstance(trigger.rule, OnRequest) and not plan.dispatch.spec.reviews:
            earlier = [task for task in self.results.open_results(trigger) if task.id != plan.task.id]
            plan.sections += [results_section(self.runs, earlier)] if earlier else []
