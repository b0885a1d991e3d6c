"""How work that is to be merged stands, in words. The report and `why` say the same."""

from msgspec import Struct

from vivad.model.candidate import Flag, Proof
from vivad.model.language import colon, commas, english, names, retold, sentences, tr
from vivad.model.task_result import Hold, TaskResult

_FILES = 5
_HOLDS: dict[Hold, str] = {
    "flag": english("a flag"),
    "review": english("a review"),
    "conflict": english("a conflict"),
    "integration": english("the integration's check"),
    "earlier_task": english("a held task whose commits it brings"),
}


class OnBase(Struct):
    """A trial merge onto the base, as replies show it."""

    repository: str
    base: str  # the branch
    proof: Proof
    output: str | None = None  # the last lines of the check that failed
    output_path: str | None = None


def held_words(held_by: list[Hold]) -> str | None:
    causes = " and ".join(_HOLDS[each] for each in held_by)
    return retold(english(f"It is held by {causes}.")) if held_by else None


def flag_words(flag: Flag) -> str:
    file = flag.file if flag.file and flag.file not in flag.detail else None
    commit = tr("commit {id}", id=flag.commit[:10]) if flag.commit and flag.commit[:10] not in flag.detail else None
    said = colon(retold(flag.kind.replace("_", " ")), retold(flag.detail))
    return tr("{text} ({aside})", text=said, aside=commas((file, commit))) if file or commit else said


def trial_words(trial: OnBase) -> str:
    """The integration says in `detail` what it found. The forecast only names the conflict."""
    proof, files = trial.proof, names(trial.proof.files[:_FILES] + ["…"] * (len(trial.proof.files) > _FILES))
    if proof.outcome == "proven":
        said = english(f"Proven: it passes the check once merged into {trial.base} at {proof.base[:10]}.")
        return sentences((retold(said), retold(proof.detail)))
    other = names(proof.clashes_with) or trial.base
    conflict = tr("It conflicts with {other} in {files}.", other=other, files=files or tr("a moved folder"))
    return sentences((None if proof.holds else retold(english("Not proven.")), retold(proof.detail) or conflict))


def proof_words(trials: list[OnBase]) -> list[str]:
    return [trial_words(each) for each in trials] or [
        retold(english("Not proven: it has not been tested on today's base."))
    ]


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
