"""A task's rounds and reviews in words."""

from vivad.model.execution import Execution
from vivad.model.feedback import Cause
from vivad.model.review_rules import asked_by_member, conclusion_of

_CAUSES: dict[Cause, str] = {
    "check": "a failed check",
    "review": "a review",
    "conflict": "a conflict",
    "integration": "a failure once merged",
    "ci": "failed CI",
    "comment": "comments",
}
_CONCLUSIONS = {"pass": "passed it", "changes": "asks for changes", None: "came to no conclusion"}
TEXT_LENGTH = 1000
# Why no round follows. `rounds_line` shows both in its own way.
ALL_ROUNDS, IDLE_ROUND = "it has had all the rounds of --fix", "its last round changed nothing"


def rounds_line(runs: list[Execution]) -> str | None:
    """Of the last order among one variant's runs, which are oldest first."""
    last = next((run for run in reversed(runs) if run.spec.mode == "write"), None)
    if last is None or last.spec.round is None:
        return None
    rounds = {run.spec.round.number: run.spec.round for run in runs if run.spec.round and run.order == last.order}
    causes = ", then ".join(_CAUSES[each.feedback.cause] for each in rounds.values())
    idle = "; the last changed nothing" if last.changed is False else ""
    return f"{last.spec.round.number} of {last.options.fix}, for {causes}{idle}"


def review_line(run: Execution, member: str, commits: list[str]) -> str:
    """`commits` are the work's as it is now."""
    assert run.review
    verdict = _CONCLUSIONS[conclusion_of(run)] if run.settled else "is reading it"
    earlier = "" if run.review.commits == commits else ", an earlier commit"
    said = " ".join((run.review.text or run.summary or "").split())[:TEXT_LENGTH]
    member += ", asked by a member," * asked_by_member(run.spec)
    return f"{member} {verdict} ({run.id}, on {run.review.commits[0][:8]}{earlier})" + (f": {said}" if said else "")
