"""Why a schedule, a trigger or a firing stands as it does, and what to do next."""

from vivad.model.language import english
from vivad.model.record import local_time
from vivad.model.settings import IMPORTED, PAUSED
from vivad.model.trigger import OnRequest
from vivad.model.work import Task
from vivad.protocol.channel import Greeting
from vivad.protocol.events import ScheduleRemoved
from vivad.protocol.why import Answer
from vivad.report.why import Explanations
from vivad.schedule.queries import history, trigger_named
from vivad.schedule.records import Firing, Schedule
from vivad.store.journal import Event
from vivad.store.store import Store
from vivad.system.component import component

_SKIPS = {
    "missed": english("Keep the daemon running: vivactl autostart enable"),
    "overlap": english("Wait for that task, or make the schedule fire less often: vivactl schedule edit {id}"),
    "unmerged": english("Merge those results, or give one up: vivactl task close TASK"),
    "condition": english("If there was work to do, change the test: vivactl schedule edit {id} --if CMD"),
    "filtered": english("If it should have fired, change --event or --where: vivactl trigger edit {id}"),
    "outage": english("The next firing tries again, or try it now: vivactl schedule run {id}"),
    "error": english("Remove the cause, then try it: vivactl schedule run {id}"),
}


@component
class ScheduleExplanations:
    store: Store
    explanations: Explanations

    def why_schedule(self, schedule: Schedule, obstacle: Greeting | None) -> Answer:
        """`obstacle` is what keeps requests from a trigger."""
        id, on_request = schedule.id, isinstance(schedule.rule, OnRequest)
        if obstacle:
            why, steps = english(f"No request can fire it: {obstacle.problem}."), [obstacle.hint]
        elif schedule.status == "paused":
            why, steps = (
                english(f"It is paused: {schedule.paused_for or 'you paused it'}."),
                [f"vivactl schedule resume {id}"],
            )
        elif self.store.settings[IMPORTED] and (schedule.next_at or on_request):
            why, steps = (
                english("It does not fire, since this home was imported and is still held."),
                ["vivactl queue resume"],
            )
        elif self.store.settings[PAUSED] and on_request:
            why, steps = (
                english("It takes requests, but nothing starts while the queue is paused."),
                ["vivactl queue resume"],
            )
        elif on_request:
            why, steps = english("It waits for a request. One with a wrong secret leaves no record."), []
        elif self.store.settings[PAUSED] and schedule.next_at:
            why = english(
                f"It fires next on {local_time(schedule.next_at)}, but nothing starts while the queue is paused."
            )
            steps = ["vivactl queue resume"]
        elif schedule.next_at:
            why, steps = english(f"It fires next on {local_time(schedule.next_at)}."), []
        else:
            why, steps = (
                english("It has had its one firing."),
                [english(f"To fire it again: vivactl schedule edit {id} --at TIME")],
            )
        answer = Answer(id, "schedule", why, [f"{schedule.rule.words()}."], steps)
        for firing in history(self.store, id, 1):
            last = self.why_firing(firing)
            answer.details += [last.why, *last.details]
            answer.next = list(dict.fromkeys(last.next + answer.next))
        return answer

    def why_removed(self, removal: Event) -> Answer:
        id = removal.decode(ScheduleRemoved).id
        last = [self.why_firing(firing).why for firing in history(self.store, id, 1)]
        return Answer(
            id,
            "schedule",
            english(f"It was removed on {local_time(removal.at)}."),
            last,
            [f"vivactl schedule history {id}"],
        )

    def why_firing(self, firing: Firing) -> Answer:
        which = english(f"The firing of {local_time(firing.due_at)}")
        if firing.last_due_at:
            which = english(
                f"Each of {firing.count} firings from {local_time(firing.due_at)} to {local_time(firing.last_due_at)}"
            )
        if firing.task_id:
            task = self.explanations.why_task(self.store[Task].get(firing.task_id))
            late = firing.outcome == "caught_up"
            return Answer(
                firing.id,
                "firing",
                english(f"{which} made task {task.id}{f' late, since {firing.reason}' if late else ''}."),
                [task.why, *task.details],
                task.next,
            )
        if firing.stage:
            return Answer(
                firing.id,
                "firing",
                english(f"{which} waits for its --if command, or for a look at its earlier results."),
            )
        steps = [_SKIPS[firing.cause].format(id=firing.schedule_id)] if firing.cause in _SKIPS else []
        if firing.event == "ping":
            steps = []
        elif firing.cause == "overlap" and trigger_named(self.store, firing.schedule):
            steps = [english("Once fewer wait, send the request again.")]
        return Answer(firing.id, "firing", english(f"{which} was skipped: {firing.reason}."), [], steps)
