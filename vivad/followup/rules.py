"""What a standing order makes of work as it stands. Nothing here touches anything."""

from typing import Literal

from msgspec import Struct

from vivad.model.execution import Execution, RunSpec
from vivad.model.feedback import Cause, Feedback
from vivad.model.language import english
from vivad.model.places import Worktree
from vivad.model.review_rules import asked_by_member, commits_of, conclusion_of, last_words, review_state, reviews_about
from vivad.model.round_words import ALL_ROUNDS, IDLE_ROUND


class Work(Struct, frozen=True, kw_only=True):
    """One variant of a task, of which no write run is under way."""

    writer: Execution  # the last
    worktrees: list[Worktree] = []
    reviews: list[Execution] = []  # oldest first, of earlier commits too
    reading: list[RunSpec] = []  # the reviews that are queued or under way
    spent: float = 0  # USD, by all runs of the order
    limit: float | None = None
    stopped: bool = False  # somebody has stopped a run of the order, or taken one from the queue
    check_id: str | None = None  # of the last writer
    passed_again: bool | None = None  # the check that the owner has run since, which counts in its place

    @property
    def commits(self) -> list[str]:
        return commits_of(self.worktrees)

    @property
    def refusals(self) -> list[Execution]:
        return [run for run in last_words(reviews_about(self.reviews, self.commits)) if conclusion_of(run) == "changes"]

    @property
    def rounds(self) -> int:
        return self.writer.spec.round.number if self.writer.spec.round else 0

    @property
    def money(self) -> float | None:
        return None if self.limit is None else self.limit - self.spent


def wanted(work: Work) -> Feedback | Literal["review"] | None:
    """What the work lacks: to be mended, to be reviewed, or nothing that Viva could ask for."""
    writer = work.writer
    if work.stopped or writer.question or work.passed_again is False:  # `check` promises to start no mending
        return None
    if not (writer.success or (work.passed_again and writer.failed_only_its_check)):
        return Feedback("check", check_id=work.check_id) if writer.checked and "check_failed" in writer.causes else None
    if not work.commits:
        return None
    if not all(each.is_approved for each in work.worktrees if commits_of([each])):
        reviews, reviewer = reviews_about(work.reviews, work.commits), writer.spec.reviewer
        state = review_state(reviews, reviewer)
        if state == "changes":
            return None if work.reading else _findings(work.refusals)
        if state == "missing":
            asked = (*work.reading, *(run.spec for run in reviews))
            tried = any(each.member_id == reviewer and not asked_by_member(each) for each in asked)
            return "review" if reviewer and not tried else None
    for each in [] if work.reading else work.worktrees:
        if (proof := each.current_proof) and proof.holds:
            cause: Cause = "conflict" if proof.outcome == "conflict" else "integration"
            text = "\n".join(filter(None, (proof.detail, *proof.files)))
            return Feedback(cause, text, proof.check_id, proof.clashes_with)
    return None


def why_no_round(work: Work, cause: Cause) -> str | None:
    writer, last = work.writer, work.writer.spec.round
    if not (most := writer.options.fix):
        return english("it was run without --fix")
    if work.stopped:
        return english("it was stopped")
    if work.rounds >= most:
        return f"{ALL_ROUNDS} {most}"
    # What comes from a pull request is new each time. Viva's own findings would only be the same again.
    if last and work.worktrees and last.commits == work.commits and cause not in ("ci", "comment"):
        return IDLE_ROUND
    return why_unaffordable(work)


def why_unaffordable(work: Work) -> str | None:
    return english("its cost limit is used up") if work.money is not None and work.money <= 0 else None


def _findings(refusals: list[Execution]) -> Feedback:
    said = (text for run in refusals for text in (run.review.text if run.review else None, run.summary))
    return Feedback("review", "\n\n".join(dict.fromkeys(filter(None, said))))
