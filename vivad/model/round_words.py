"""A task's rounds and reviews in words."""

from vivad.model.execution import Execution
from vivad.model.feedback import Cause
from vivad.model.language import english
from vivad.model.review_rules import asked_by_member, conclusion_of

_CAUSES: dict[Cause, str] = {
    "check": english("a failed check"),
    "review": english("a review"),
    "conflict": english("a conflict"),
    "integration": english("a failure once merged"),
    "ci": english("failed CI"),
    "comment": english("comments"),
}
_CONCLUSIONS = {
    "pass": english("passed it"),
    "changes": english("asks for changes"),
    None: english("came to no conclusion"),
}
TEXT_LENGTH = 1000
# Why no round follows. `rounds_line` shows both in its own way.
ALL_ROUNDS, IDLE_ROUND = english("it has had all the rounds of --fix"), english("its last round changed nothing")


def rounds_line(runs: list[Execution]) -> str | None:
    """Of the last order among one variant's runs, which are oldest first."""
    last = next((run for run in reversed(runs) if run.spec.mode == "write"), None)
    if last is None or last.spec.round is None:
        return None
    rounds = {run.spec.round.number: run.spec.round for run in runs if run.spec.round and run.order == last.order}
    causes = ", then ".join(_CAUSES[each.feedback.cause] for each in rounds.values())
    idle = last.changed is False
    return english(f"{last.spec.round.number} of {last.options.fix}, for {causes}{'; the last changed nothing' * idle}")


def review_line(run: Execution, member: str, commits: list[str]) -> str:
    """`commits` are the work's as it is now."""
    assert run.review
    verdict = _CONCLUSIONS[conclusion_of(run)] if run.settled else english("is reading it")
    commit, earlier = run.review.commits[0][:8], run.review.commits != commits
    said = " ".join((run.review.text or run.summary or "").split())[:TEXT_LENGTH]
    return english(
        f"{member}{', asked by a member,' * asked_by_member(run.spec)} {verdict} "
        f"({run.id}, on {commit}{', an earlier commit' * earlier}){f': {said}' if said else ''}"
    )
