"""A review, whoever asks for it: it waits for the writer, is about fixed commits, and comes to a conclusion."""

from msgspec.structs import replace

from vivad.agents.members import ResolvedMember
from vivad.followup import queries
from vivad.model.errors import VivaError
from vivad.model.execution import Dispatch, Execution, RunSpec
from vivad.model.feedback import Conclusion, Review
from vivad.model.grant import forbidden
from vivad.model.language import english
from vivad.model.places import Worktree
from vivad.model.redaction import redact
from vivad.model.review_rules import commits_of
from vivad.model.work import Task, worktree_key
from vivad.protocol.events import ReviewConcluded
from vivad.runs.plan import Plan
from vivad.runs.queue import Queue
from vivad.runs.runs import Runs
from vivad.store.store import Store
from vivad.system.component import component
from vivad.worktrees.queries import worktree_at, worktrees_of
from vivad.worktrees.results import look_at

_HOW = """## This run is a review

Review the work of task {task}; you are not asked to do it. Read all of it, with {diffs}.
You must conclude with one of these two commands, or the tools `review_pass` and `review_changes`:

- `vivactl review pass "WHY"` if it may be merged as it is.
- `vivactl review changes "FINDINGS"` if not. Give each finding with its file, since the author gets this text.

Words in your last message are no conclusion. Without one, the work is held back for the owner."""


@component
class Reviews:
    store: Store
    queue: Queue
    runs: Runs

    def recognise(self, dispatch: Dispatch, assignee: ResolvedMember) -> RunSpec:
        asked = assignee.role.reviews or self.store[Task].get(dispatch.task_id).kind == "review"
        return replace(dispatch.spec, reviews=True) if asked and dispatch.mode == "read_only" else dispatch.spec

    def why_wait(self, dispatch: Dispatch) -> str | None:
        """A writer that has itself asked for the review may be waiting for it."""
        if not dispatch.spec.reviews:
            return None
        key, askers = worktree_key(dispatch.task_id, dispatch.options.variant), self.runs.askers(dispatch.request)
        if writer := self.queue.writer(key):
            return None if writer in askers else english(f"{writer} is writing what it is to review")
        queued = any(each.writes == key for each in self.queue.of_task(dispatch.task_id))
        return english("what it is to review is still to be written") if queued else None

    async def begin(self, plan: Plan) -> None:
        if not (plan.dispatch.spec.reviews and (read := self._worktrees(plan.execution))):
            return
        await look_at(self.store, read[0].task_id)
        read = self._worktrees(plan.execution)
        if review := _review_of(read):
            plan.execution.review = review
            diffs = (f"`git -C {each.path} diff {each.base_ref}...`" for each in read if commits_of([each]))
            plan.sections.append(_HOW.format(task=review.task_id, diffs=" and ".join([*diffs, "`git status`"])))

    def conclude(self, run: Execution, conclusion: Conclusion, text: str | None) -> Review:
        """In the open transaction. Any run that reads a task's work may, asked or not, and may change its mind."""
        if run.spec.mode == "write":
            raise forbidden("a write run cannot conclude a review", "Another member reviews it, in a read-only run.")
        review = run.review or self._unasked(run)
        key = worktree_key(review.task_id, review.variant)
        if conclusion == "pass" and queries.has_written(self.store, run.member_id, key, review.task_id):
            raise forbidden("a member cannot pass its own work", "Another member must review it.")
        review = replace(review, conclusion=conclusion, text=text and redact(text, self.store.secrets))
        self.runs.update(run, review=review)
        self.store.journal.append(ReviewConcluded.of(review), run)
        return review

    def _unasked(self, run: Execution) -> Review:
        if (review := _review_of(self._worktrees(run))) is None:
            hint = "A review is a read-only run on a task with finished work, or `--after` that task."
            raise VivaError("INVALID", "this run reads no task's work", hint)
        writer = queries.last_writer(self.store, review.task_id, review.variant)
        if writer and (writer.finished_at is None or writer.finished_at > run.started_at):
            raise VivaError("CONFLICT", "the work has changed since this run began", "Ask for a new review.")
        return review

    def _worktrees(self, run: Execution) -> list[Worktree]:
        first = worktree_at(self.store, run.work_location.path)
        return (
            [each for each in worktrees_of(self.store, first.task_id) if each.variant == first.variant] if first else []
        )


def _review_of(worktrees: list[Worktree]) -> Review | None:
    commits = commits_of(worktrees)
    return Review(worktrees[0].task_id, worktrees[0].variant, commits) if commits else None
