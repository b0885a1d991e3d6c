"""`why`."""

from vivad.api.call import Call
from vivad.api.command import handles
from vivad.api.trigger_access import TriggerAccess
from vivad.delivery.integration.timing import IntegrationTiming
from vivad.model.execution import Dispatch, Execution
from vivad.model.language import english
from vivad.model.notice import Notice
from vivad.model.trigger import OnRequest
from vivad.model.work import Task
from vivad.protocol.why import WHY, Answer, Subject
from vivad.report.why import Explanations
from vivad.report.why_schedule import ScheduleExplanations
from vivad.schedule.queries import removal_of
from vivad.schedule.records import Firing, Schedule
from vivad.store.store import Store
from vivad.store.table import only
from vivad.system.component import component
from vivad.worktrees.results import look_at


@component
class WhyHandlers:
    store: Store
    access: TriggerAccess
    explanations: Explanations
    schedule_explanations: ScheduleExplanations
    integration_timing: IntegrationTiming

    @handles(WHY)
    async def why(self, call: Call, args: Subject) -> Answer:
        store = self.store
        found: Task | Execution | Schedule | Firing
        if call.run:
            found = call.subject(args.id)
        elif named := store[Schedule].named(args.id):
            found = named
        else:
            matches: list[Task | Execution | Schedule | Firing] = [*store[Schedule].matches(args.id)]
            matches += [
                *store[Firing].matches(args.id),
                *store[Task].matches(args.id),
                *store[Execution].matches(args.id),
            ]
            if not matches and (queued := store[Dispatch].find_id(args.id)):
                matches = [store[Task].get(queued.task_id)]
            if not matches and (notice := store[Notice].find_id(args.id)):
                return Answer(notice.id, "notice", notice.text, [], [notice.hint])
            if len(matches) != 1 and (removal := removal_of(self.store, args.id)):
                return self.schedule_explanations.why_removed(removal)
            found = only(
                matches,
                english("task, execution or schedule"),
                args.id,
                english("`vivactl status` shows what there is."),
            )
        match found:
            case Schedule():
                obstacle = self.access.obstacle(found.name) if isinstance(found.rule, OnRequest) else None
                return self.schedule_explanations.why_schedule(found, obstacle)
            case Firing():
                return self.schedule_explanations.why_firing(found)
            case Task():
                await look_at(store, found.id)
                await self.integration_timing.refresh(found.id)
                return self.explanations.why_task(found)
            case Execution():
                return self.explanations.why_execution(found)
