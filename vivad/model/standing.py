"""How work that is to be merged stands, in words. The report and `why` say the same."""

from msgspec import Struct

from vivad.model.candidate import Flag, Proof
from vivad.model.language import colon, commas, english, marked, names, retold, sentences, tr
from vivad.model.task_result import Hold, TaskResult

_FILES = 5
_HOLDS: dict[Hold, str] = {
    "flag": marked("a flag"),
    "review": marked("a review"),
    "conflict": marked("a conflict"),
    "integration": marked("the integration's check"),
    "earlier_task": marked("a held task whose commits it brings"),
}


class OnBase(Struct):
    """A trial merge onto the base, as replies show it."""

    repository: str
    base: str  # the branch
    proof: Proof
    output: str | None = None  # the last lines of the check that failed
    output_path: str | None = None


def held_words(held_by: list[Hold]) -> str | None:
    causes = tr(" and ").join(tr(_HOLDS[each]) for each in held_by)
    return tr("It is held by {causes}.", causes=causes) if held_by else None


def flag_words(flag: Flag) -> str:
    file = flag.file if flag.file and flag.file not in flag.detail else None
    commit = tr("commit {id}", id=flag.commit[:10]) if flag.commit and flag.commit[:10] not in flag.detail else None
    said = colon(retold(flag.kind.replace("_", " ")), retold(flag.detail))
    return tr("{text} ({aside})", text=said, aside=commas((file, commit))) if file or commit else said


def trial_words(trial: OnBase) -> str:
    """The integration says in `detail` what it found. The forecast only names the conflict."""
    proof, files = trial.proof, names(trial.proof.files[:_FILES] + ["…"] * (len(trial.proof.files) > _FILES))
    if proof.outcome == "proven":
        said = tr("Proven: it passes the check once merged into {base} at {id}.", base=trial.base, id=proof.base[:10])
        return sentences((said, retold(proof.detail)))
    other = names(proof.clashes_with) or trial.base
    conflict = tr("It conflicts with {other} in {files}.", other=other, files=files or tr("a moved folder"))
    return sentences((None if proof.holds else tr("Not proven."), retold(proof.detail) or conflict))


def proof_words(trials: list[OnBase]) -> list[str]:
    return [trial_words(each) for each in trials] or [tr("Not proven: it has not been tested on today's base.")]


def step_for_dropped(id: str, result: TaskResult) -> str | None:
    dropped = any(flag.kind == "dropped_commits" for flag in result.flags)
    return english(f'vivactl continue {id} "Go on from my branch as it is now"') if dropped else None


def steps_for_held(task_id: str, run_id: str | None, result: TaskResult, trials: list[OnBase]) -> list[str]:
    id = run_id or task_id
    steps = [step] if (step := step_for_dropped(id, result)) else []
    for trial in (each for each in trials if each.proof.holds):
        fault = english("resolve the conflict") if trial.proof.outcome == "conflict" else english("make the check pass")
        step, others = english(f'vivactl continue {id} "Merge {trial.base} and {fault}"'), trial.proof.clashes_with
        steps.append(english(f"vivactl land {others[0]}, then {step}") if others else step)
    if "review" in result.held_by:
        steps.append(english(f'vivactl continue {id} "WHAT TO CHANGE"'))
    if {"flag", "review"} & set(result.held_by):
        steps.append(f"vivactl approve {task_id}")
    steps += [f"vivactl why {id}" for id in result.held_earlier]
    return list(dict.fromkeys(steps))
