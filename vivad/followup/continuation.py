"""A new execution that goes on with an earlier one's work."""

from msgspec.structs import replace

from vivad.agents.members import Members, session_to_resume
from vivad.followup.queries import last_writer
from vivad.model.errors import VivaError
from vivad.model.execution import Dispatch, Execution, Request
from vivad.model.feedback import Round
from vivad.model.language import english
from vivad.model.options import OWNERS_OPTIONS, RunOptions
from vivad.model.team import Member
from vivad.model.work import Task
from vivad.runs.intake import Intake
from vivad.runs.queries import clear_answered_notices
from vivad.runs.queue import Queue
from vivad.runs.runs import Runs
from vivad.store.store import Store
from vivad.system.component import component


@component
class Continuations:
    store: Store
    intake: Intake
    members: Members
    queue: Queue
    runs: Runs

    def meant_by_task(self, latest: Execution) -> Execution:
        """To go on with a task is to go on with its work, and not with the review that followed it."""
        if not (latest.spec.order and latest.spec.reviews) or latest.question:
            return latest
        return last_writer(self.store, latest.task_id, latest.options.variant) or latest

    def steer(
        self, earlier: Execution, request: Request, text: str | None, options: RunOptions, now: bool, fresh: bool
    ) -> Dispatch:
        """In the open transaction. What the owner says to a live run waits for its end, or with `now` brings that."""
        if now and (run := self.runs.live.get(earlier.id)) and not earlier.settled:
            self.runs.stop(run, detail=english("The owner interrupted it, to go on in a new run."))
        waiting = self.follow_up_of(earlier)
        if not (waiting and request.kind == waiting.request.kind == "user" and (text or now) and not earlier.settled):
            return self.queue_next(earlier, request, text, options, fresh=fresh)
        prompt = "\n\n".join(filter(None, (waiting.options.prompt, text))) or None
        spec = replace(waiting.spec.with_options(prompt=prompt), fresh=fresh or waiting.spec.fresh)
        self.store[Dispatch].update(waiting, spec=spec)
        clear_answered_notices(self.store, waiting)
        return waiting

    def follow_up_of(self, run: Execution) -> Dispatch | None:
        return next((each for each in self.queue.of_task(run.task_id) if each.continues == run.id), None)

    def is_followed_up(self, run: Execution) -> bool:
        return self.follow_up_of(run) is not None

    def why_wait(self, dispatch: Dispatch) -> str | None:
        return (
            english(f"it follows {dispatch.continues}, which is still at work")
            if dispatch.continues in self.runs.live
            else None
        )

    def queue_next(
        self,
        earlier: Execution,
        request: Request,
        text: str | None,
        options: RunOptions,
        automatic: bool = False,
        round: Round | None = None,
        fresh: bool = False,
    ) -> Dispatch:
        """In the open transaction. `options` are the earlier run's, or a variation of them."""
        others: list[Dispatch | Execution] = [run.execution for run in self.runs.of_task(earlier.task_id)]
        others += self.queue.of_task(earlier.task_id)
        follows_up = request.kind == "user" and not automatic and bool(text or earlier.stop)
        if any(other.continues == earlier.id or (other.id == earlier.id and not follows_up) for other in others):
            hint = english(f"Wait with `vivactl wait {earlier.task_id}`, or stop it.")
            hint += english(f' To say more, `vivactl continue {earlier.task_id} "TEXT"`.') * (request.kind == "user")
            raise VivaError("CONFLICT", english(f"the work of {earlier.id} is already running or queued"), hint)
        assignee = self.members.resolve(self.store[Member].get(earlier.member_id))
        # The member still holds the grant that it was given; a fresh one would reset its limits.
        once = {"allow", "allow_mode", "max_runs", "expires", "grant", "not_before"}
        if request.kind == "worker":  # What the owner allowed one run is not a member's to give again.
            once |= OWNERS_OPTIONS.intersection(options.__struct_fields__)
        defaults = {name: getattr(RunOptions(), name) for name in once}
        heard = not fresh and session_to_resume(earlier, assignee) and not earlier.accounting.untouched
        prompt = text or (None if heard else options.prompt)
        options = replace(options, mode=earlier.work_location.mode, prompt=prompt, **defaults)
        passed = earlier.spec.passed if options.pass_env else None
        spec = replace(
            earlier.spec, options=options, request=request, passed=passed, continues=earlier.id, automatic=automatic
        )
        spec = replace(spec, fresh=fresh, imported=None)
        if round:
            spec = replace(spec, order=earlier.order, round=round)
        elif not automatic:  # Whoever asks anew gives a new order.
            spec = replace(spec, order=None, round=None)
        return self.intake.submit(self.store[Task].get(earlier.task_id), assignee, spec)
