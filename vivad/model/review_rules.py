"""How the reviews of a task's work stand."""

from vivad.model.execution import Execution, RunSpec
from vivad.model.feedback import Conclusion, ReviewState
from vivad.model.places import Worktree


def commits_of(worktrees: list[Worktree]) -> list[str]:
    """What a review and a round are about."""
    return [each.candidate.commit for each in worktrees if each.candidate and each.has_work]


def conclusion_of(run: Execution) -> Conclusion | None:
    """A run that broke off may not have finished reading, so only its refusal stands."""
    said = run.review.conclusion if run.review and run.settled else None
    return said if said == "changes" or run.ended_well else None


def reviews_about(reviews: list[Execution], commits: list[str]) -> list[Execution]:
    return [run for run in reviews if run.review and run.review.commits == commits]


def asked_by_member(review: RunSpec) -> bool:
    """Outside a standing order. That member, perhaps the author, has told the reviewer what it liked."""
    return review.request.kind == "worker" and not review.order


def last_words(reviews: list[Execution]) -> list[Execution]:
    """Each member's latest conclusion, and after it the latest that a member drew from it. Both are oldest first."""
    last: dict[tuple[str, bool], Execution] = {}
    for run in filter(conclusion_of, reviews):
        last.pop((run.member_id, True), None)
        last[run.member_id, asked_by_member(run.spec)] = run
    return list(last.values())


def review_state(reviews: list[Execution], required: str | None) -> ReviewState | None:
    """Of the reviews of one commit. `required` is the member whom a standing order names.

    Nobody overrules another's refusal, and only a review that the owner asks for can replace the required one.
    """
    concluded = last_words(reviews)
    if any(conclusion_of(run) == "changes" for run in concluded):
        return "changes"
    if any(not (required and asked_by_member(run.spec)) for run in concluded):
        return "pass"
    return "missing" if required or any(not run.stopped_on_request for run in reviews) else None
