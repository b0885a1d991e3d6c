"""How work that is to be merged stands, in words. The report and `why` say the same."""

from msgspec import Struct

from vivad.model.candidate import Flag, Proof
from vivad.model.task_result import Hold, TaskResult

_FILES = 5


class OnBase(Struct):
    """A trial merge onto the base, as replies show it."""

    repository: str
    base: str  # the branch
    proof: Proof
    output: str | None = None  # the last lines of the check that failed
    output_path: str | None = None


def held_words(held_by: list[Hold]) -> str | None:
    causes = {"integration": "the integration's check", "earlier_task": "a held task whose commits it brings"}
    return f"It is held by {' and '.join(causes.get(each, f'a {each}') for each in held_by)}." if held_by else None


def flag_words(flag: Flag) -> str:
    file = flag.file if flag.file and flag.file not in flag.detail else None
    commit = f"commit {flag.commit[:10]}" if flag.commit and flag.commit[:10] not in flag.detail else None
    where = ", ".join(filter(None, (file, commit)))
    return f"{flag.kind.replace('_', ' ')}: {flag.detail}" + (f" ({where})" if where else "")


def trial_words(trial: OnBase) -> str:
    """The integration says in `detail` what it found. The forecast only names the conflict."""
    proof, files = trial.proof, ", ".join(trial.proof.files[:_FILES]) + ", …" * (len(trial.proof.files) > _FILES)
    if proof.outcome == "proven":
        said = f"Proven: it passes the check once merged into {trial.base} at {proof.base[:10]}."
        return f"{said} {proof.detail}" if proof.detail else said
    conflict = f"It conflicts with {', '.join(proof.clashes_with) or trial.base} in {files or 'a moved folder'}."
    return ("" if proof.holds else "Not proven. ") + (proof.detail or conflict)


def proof_words(trials: list[OnBase]) -> list[str]:
    return [trial_words(each) for each in trials] or ["Not proven: it has not been tested on today's base."]


def steps_for_held(task_id: str, run_id: str | None, result: TaskResult, trials: list[OnBase]) -> list[str]:
    go_on, steps = f"vivactl continue {run_id or task_id}", []
    for trial in (each for each in trials if each.proof.holds):
        fault = "resolve the conflict" if trial.proof.outcome == "conflict" else "make the check pass"
        first = "".join(f"vivactl land {id}, then " for id in trial.proof.clashes_with[:1])
        steps.append(f'{first}{go_on} "Merge {trial.base} and {fault}"')
    if "review" in result.held_by:
        steps.append(f'{go_on} "WHAT TO CHANGE"')
    if {"flag", "review"} & set(result.held_by):
        steps.append(f"vivactl approve {task_id}")
    steps += [f"vivactl why {id}" for id in result.held_earlier]
    return list(dict.fromkeys(steps))
