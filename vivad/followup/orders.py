"""The standing orders `--fix` and `--review`. Each next run is queued in the transaction of what calls for it."""

from msgspec.structs import replace

from vivad.agents.members import Members
from vivad.followup import queries
from vivad.followup.continuation import Continuations
from vivad.followup.rules import Work, wanted, why_no_round, why_unaffordable
from vivad.model.check import Check
from vivad.model.errors import VivaError
from vivad.model.execution import Dispatch, Execution, RunSpec
from vivad.model.feedback import Feedback, Round
from vivad.model.language import english
from vivad.model.options import RunOptions
from vivad.model.team import Member
from vivad.model.work import Task
from vivad.protocol.events import ExecutionNotContinued, RoundQueued
from vivad.runs.intake import Intake
from vivad.store.checks import check_of
from vivad.store.store import Store
from vivad.store.task_facts import queued_for, reviews_of
from vivad.system.component import component
from vivad.worktrees.queries import worktrees_of
from vivad.worktrees.results import result_of


@component
class StandingOrders:
    store: Store
    continuations: Continuations
    intake: Intake
    members: Members

    def follow_run(self, run: Execution) -> bool:
        """Whether a further run now takes up what this one left."""
        if run.review:
            return self.follow(run.review.task_id, run.review.variant) and run.ended_well
        ordered = run.spec.mode == "write" and bool(run.options.fix or run.spec.reviewer)
        return ordered and self.follow(run.task_id, run.options.variant)

    def follow_task(self, task: Task) -> None:
        for variant in {each.variant for each in worktrees_of(self.store, task.id)}:
            self.follow(task.id, variant)

    def follow(self, task_id: str, variant: str | None) -> bool:
        """Queue the round or the review that the work is due, if any. It may be called at any time."""
        work = self._work(task_id, variant)
        need = wanted(work) if work else None
        if work is None or need is None or (need != "review" and not work.writer.options.fix):
            return False
        try:
            with self.store.transaction():
                self._queue_review(work) if need == "review" else self._queue_round(work, need)
        except VivaError as error:
            self.store.journal.append(ExecutionNotContinued(error.message), work.writer)
            return False
        return True

    def start_round(self, task_id: str, variant: str | None, feedback: Feedback) -> Dispatch:
        """Send the work back with feedback from elsewhere, as a round like any other. A refusal says why not."""
        if work := self._work(task_id, variant):
            return self._queue_round(work, feedback)
        raise VivaError(
            "CONFLICT",
            english("it is closed, or being written, or was never written"),
            english(f"See `vivactl why {task_id}`."),
        )

    def _work(self, task_id: str, variant: str | None) -> Work | None:
        store, task = self.store, self.store[Task].get(task_id)
        writer = queries.last_writer(store, task_id, variant)
        queued = [each for each in queued_for(store, task_id) if each.options.variant == variant]
        if task.status == "closed" or not (writer and writer.settled) or any(each.mode == "write" for each in queued):
            return None
        runs, reviews = queries.runs_of_order(store, writer), reviews_of(store, task_id, variant)
        reading: list[Dispatch | Execution] = [*queued, *(run for run in reviews if not run.settled)]
        check = check_of(store[Check], writer)
        again = store[Check].find_id(result_of(store, task_id, variant).recheck_id)
        return Work(
            writer=writer,
            worktrees=[each for each in worktrees_of(store, task_id) if each.variant == variant],
            reviews=reviews,
            reading=[each.spec for each in reading if each.spec.reviews],
            spent=sum(run.cost_usd or run.accounting.presumed_usd or 0 for run in runs),
            limit=runs[0].options.max_cost,
            stopped=task.dropped is not None or any(run.stopped_on_request for run in runs),
            check_id=check.id if check else None,
            passed_again=again.result == "passed" if again else None,
        )

    def _queue_round(self, work: Work, feedback: Feedback) -> Dispatch:
        writer = work.writer
        _refuse(why_no_round(work, feedback.cause), writer)
        writer = replace(writer, spec=self._with_refuser(work))
        options = writer.spec.with_options(max_cost=work.money).options
        round = Round(work.rounds + 1, feedback, work.commits)
        dispatch = self.continuations.queue_next(writer, writer.request, None, options, automatic=True, round=round)
        self.store.journal.append(RoundQueued(dispatch.id, writer.order, round.number, feedback.cause), dispatch)
        return dispatch

    def _with_refuser(self, work: Work) -> RunSpec:
        """Whoever refused the work reads it again. Else any new commit would shed a review by hand."""
        spec = work.writer.spec
        refusal = next((run for run in work.refusals if run.member_id != spec.member_id), None)
        if spec.reviewer or refusal is None:
            return spec
        elsewhere = self.store[Task].get(refusal.task_id).intent if refusal.task_id != work.writer.task_id else None
        asked = {
            "review": self.store.member_name(refusal.member_id),
            "review_prompt": refusal.options.prompt or elsewhere,
        }
        return replace(spec.with_options(**asked), reviewer=refusal.member_id)

    def _queue_review(self, work: Work) -> Dispatch:
        writer, given = work.writer, work.writer.options
        _refuse(why_unaffordable(work), writer)
        assignee = self.members.resolve(self.store[Member].get(writer.spec.reviewer or ""))
        shared = {
            name: getattr(given, name) for name in ("variant", "timeout", "stall", "priority", "continue_after_limit")
        }
        spec = RunSpec(
            member_id=assignee.member.id,
            mode="read_only",
            options=RunOptions(mode="read_only", prompt=given.review_prompt, max_cost=work.money, **shared),
            request=writer.request,
            context=writer.spec.context,
            automatic=True,
            order=writer.order,
            reviews=True,
        )
        return self.intake.submit(self.store[Task].get(writer.task_id), assignee, spec)


def _refuse(reason: str | None, writer: Execution) -> None:
    if reason:
        raise VivaError("CONFLICT", reason, english(f"Go on by hand with `vivactl continue {writer.id}`."))
