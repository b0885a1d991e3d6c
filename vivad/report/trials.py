"""What the integration, or else the forecast, has found about a task's present commits."""

from vivad.model.check import Check
from vivad.model.language import english
from vivad.model.places import Worktree
from vivad.model.standing import OnBase, flag_words, held_words, proof_words, steps_for_held
from vivad.model.task_result import TaskResult
from vivad.protocol.why import Answer
from vivad.store.store import Store
from vivad.worktrees.review_lines import review_lines

# How a flag's line comes out, since `flag_words` puts it together from parts.
FLAG_LINES = (
    english("Flag, {kind}: {detail}"),
    english("{detail} (commit {id})"),
    english("{detail} ({file}, commit {id})"),
)


def quoting(heading: str, output: str) -> str:
    return f"{heading}\n{output[-1000:]}"


def trials_of(store: Store, worktrees: list[Worktree]) -> list[OnBase]:
    trials = []
    for worktree in worktrees:
        if not worktree.removed_at and (proof := worktree.obstacle or worktree.current_proof):
            trial = OnBase(worktree.repository, worktree.base_ref, proof)
            failed = proof.outcome in ("fails", "base_fails")
            if failed and proof.check_id and (check := store[Check].find_id(proof.check_id)):
                trial.output, trial.output_path = check.output_tail, check.output_path
            trials.append(trial)
    return trials


def with_standing(store: Store, answer: Answer, result: TaskResult, worktrees: list[Worktree]) -> Answer:
    """The answer of `why` about a task's run, with what the report says of its work."""
    trials = trials_of(store, worktrees) if result.state != "merged" else []
    answer.details += [
        english(f"It cannot be merged as it stands: {each.seen.problem}")
        for each in worktrees
        if each.seen and each.seen.state == "unknown"
    ]
    if (recheck := store[Check].find_id(result.recheck_id)) and recheck.result:
        answer.why += english(f" Run again, its check {recheck.result.replace('_', ' ')}.")
        if recheck.result != "passed" and recheck.output_tail:
            answer.details.append(
                quoting(english("The last lines of the check that was run again:"), recheck.output_tail)
            )
    answer.details += review_lines(store, answer.id, result.variant)
    answer.details += [f"Flag, {flag_words(flag)}" for flag in result.flags]
    answer.details += proof_words(trials) if trials or result.state == "ready" else []
    answer.details += [quoting(english("The last lines of that check:"), each.output) for each in trials if each.output]
    if result.state == "held":
        answer.why += f" {held_words(result.held_by)}"
        answer.next += steps_for_held(answer.id, result.execution_id, result, trials)
    elif result.state == "ready":
        answer.next.append(english(f"Merge it: vivactl land {answer.id}"))
    return answer
