"""A task's result. `task_result` is the only place that decides it."""

from typing import Literal, get_args

from msgspec import Struct

from vivad.model.candidate import Flag
from vivad.model.check import Check
from vivad.model.execution import Execution
from vivad.model.feedback import ReviewState
from vivad.model.places import Worktree
from vivad.model.result import Cancelled, Failed
from vivad.model.review_rules import commits_of, review_state, reviews_about

# From best to worst, where variants compete.
State = Literal[
    "working",  #: A run, check, review or round is queued or under way.
    "merged",  #: Its work is in its base.
    "ready",  #: It may be merged.
    "held",  #: There is work, but something holds it back.
    "nothing",  #: It succeeded, and there is nothing to merge.
    "needs_you",  #: A question is open, or git cannot read the work.
    #: The last write run or its check failed, or a request could not start. With no write run, the last run decides.
    "failed",
    "cancelled",  #: That run, or its request, was stopped.
    "waiting",  #: Nothing has run yet.
]
WorkState = Literal["unchanged", "unmerged", "merged", "unreadable"]
Hold = Literal[
    "flag",  #: A flag on its change, until you approve the commit.
    "review",  #: A review asked for changes or is missing, until you approve the commit.
    "conflict",  #: It conflicts with its base, or with work that is merged before it.
    "integration",  #: The integration's check does not pass with it.
    "earlier_task",  #: It brings the commits of a task that a flag or a review holds.
]


class Facts(Struct, frozen=True, kw_only=True):
    """What is known of a task, or of one variant of it."""

    variant: str | None = None
    closed: bool = False
    queued: bool = False
    runs: list[Execution] = []  # oldest first: the last ones, and the last that wrote, changed, checked or asked
    unanswered: list[str] = []  # the runs whose questions the owner has neither answered nor dismissed
    dropped: Cancelled | Failed | None = None  # how its last request left the queue without running
    work: WorkState = "unchanged"
    worktrees: list[Worktree] = []  # one for each repository
    reviews: list[Execution] = []  # oldest first, and from other tasks too
    rechecks: list[Check] = []  # oldest first: those that the owner asked for
    held_earlier: list[str] = []  # the tasks whose commits it brings, and that a flag or a review holds


class TaskResult(Struct, frozen=True):
    state: State
    execution_id: str | None = None  # the run that decides it, if one does
    variant: str | None = None
    commit: str | None = None
    proven: bool = False
    review: ReviewState | None = None
    flags: list[Flag] = []
    held_by: list[Hold] = []
    held_earlier: list[str] = []  # the tasks behind the hold `earlier_task`
    recheck_id: str | None = None  # a check that the owner asked for, which counts in place of the run's

    @property
    def succeeded(self) -> bool:
        return self.state in ("nothing", "held", "ready", "merged")


def task_result(facts: Facts) -> TaskResult:
    state, run = _decide(facts)
    changed = [each for each in facts.worktrees if each.has_work]
    candidates = [each.candidate for each in changed if each.candidate]
    proofs = [each.obstacle or each.current_proof for each in changed]
    review = _review(facts)
    holds = holds_on(facts) if state == "ready" else []
    earlier = facts.held_earlier if state == "ready" and "flag" not in holds else []  # It has their flags too.
    holds += ["earlier_task"] if earlier else []
    # The integration no longer looks at a closed task, so its proof would go stale.
    watched = not facts.closed or state == "merged"
    return TaskResult(
        state="held" if holds else state,
        execution_id=run.id if run else None,
        variant=facts.variant,
        commit=candidates[0].commit if candidates else None,
        proven=watched and bool(proofs) and all(proof and proof.outcome == "proven" for proof in proofs),
        review=review,
        flags=[flag for each in candidates for flag in each.flags],
        held_by=holds,
        held_earlier=earlier,
        recheck_id=recheck.id if (recheck := _recheck(facts)) else None,
    )


def holds_on(facts: Facts) -> list[Hold]:
    """What holds its work back, whatever its state."""
    changed = [each for each in facts.worktrees if each.has_work]
    holds = _holds(changed)
    if _review(facts) in ("changes", "missing") and not all(each.is_approved for each in changed):
        holds.append("review")
    return holds


def awaits_approval(facts: Facts) -> bool:
    return facts.work != "merged" and bool({"flag", "review"} & set(holds_on(facts)))


def _review(facts: Facts) -> ReviewState | None:
    commits = commits_of(facts.worktrees)
    required = next((run.spec.reviewer for run in reversed(facts.runs) if run.writes), None)
    return review_state(reviews_about(facts.reviews, commits), required) if commits else None


def _holds(worktrees: list[Worktree]) -> list[Hold]:
    holds: list[Hold] = []
    for each in worktrees:
        if each.candidate and not each.is_approved and any(flag.holds for flag in each.candidate.flags):
            holds.append("flag")
        if proof := each.obstacle:
            holds.append("conflict" if proof.outcome == "conflict" else "integration")
    return list(dict.fromkeys(holds))


def best(results: list[TaskResult]) -> TaskResult:
    """For a task whose variants are still to be chosen from."""
    return min(results, key=lambda result: get_args(State).index(result.state))


def _decide(facts: Facts) -> tuple[State, Execution | None]:
    runs = facts.runs
    writers = [run for run in runs if run.writes]
    live = next((run for run in reversed([*facts.reviews, *runs]) if not run.settled), None)
    # A review neither makes up for the work's failure, nor fails the work by crashing.
    last = next(reversed(writers or runs), None)
    recheck = _recheck(facts)
    if live or (facts.queued and last) or (recheck and recheck.result is None):
        return "working", live
    if facts.queued:
        return "waiting", None
    if isinstance(facts.dropped, Failed):  # which must not hide behind a run that went well
        return "failed", None
    if last is None:
        return "cancelled" if facts.dropped else "waiting", None
    asking = [run for run in runs if run.question and (run is last or run.id in facts.unanswered)]
    if asking and not facts.closed:
        return "needs_you", asking[-1]
    if not (last.success or (recheck and last.failed_only_its_check)):
        return "cancelled" if isinstance(last.result, Cancelled) else "failed", last
    if recheck and recheck.result != "passed" and facts.work != "merged":
        return "failed", last
    if facts.work == "unchanged":
        return "nothing", last
    if facts.work == "merged":
        return "merged", last
    if facts.work == "unreadable":
        return "nothing" if facts.closed else "needs_you", last
    if not recheck and (unmended := _unmended(writers)):
        return "failed", unmended
    return "ready", last


def _recheck(facts: Facts) -> Check | None:
    """The last one that is about the work as it stands, unless a run has been checked since."""
    commit = next((each.candidate.commit for each in facts.worktrees if each.candidate), None)
    writers = [run for run in facts.runs if run.writes] or facts.runs
    for check in reversed(facts.rechecks):
        later = [run for run in writers if run.started_at > check.started_at]
        same = not facts.worktrees or check.commit == commit
        if same and not any(run.options.check or not facts.worktrees for run in later):
            return check
    return None


def _unmended(writers: list[Execution]) -> Execution | None:
    """A run that changes nothing and has no check does not wipe out what the last check found."""
    for run in reversed(writers):
        if run.checked:
            return run if "check_failed" in run.attention else None
        if run.changed:
            break
    return None
