"""Viva's own evidence of what a run did."""

from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import structlog

from vivad.git.evidence import Evidence, gather, since_base
from vivad.git.leftovers import clear_leftovers
from vivad.model.errors import VivaError
from vivad.model.execution import Execution
from vivad.model.redaction import redact
from vivad.model.work import Checkout, Task
from vivad.runs.plan import files_in
from vivad.store.store import Store
from vivad.worktrees.worktrees import worktrees_of

log = structlog.get_logger()


class Output(NamedTuple):
    """Of one worktree: what this run did, and all that the task has done there."""

    run: dict[str, Any]
    whole: dict[str, Any]


async def gather_outputs(store: Store, execution: Execution) -> list[Output]:
    """It never raises."""
    outputs: list[Output] = []
    if not execution.writes:
        return outputs
    bases = {each.path: (each.base_ref, each.note) for each in worktrees_of(store, execution.task_id)}
    for checkout in execution.checkouts:
        repository, worktree, branch, since = _parts(checkout)
        where = {"repository": checkout.repository, "worktree": checkout.worktree, "branch": branch}
        base_ref, base_note = bases.get(str(worktree), (None, None))
        where |= {"base": checkout.base, "base_note": base_note, "variant": execution.options.variant}
        try:
            run = await gather(repository, worktree, branch, since, base_ref, _began(execution))
            whole = await since_base(repository, run, since, checkout.base or since, base_ref)
            outputs.append(Output(where | _shown(store, run), where | _shown(store, whole)))
        except Exception as error:
            if not isinstance(error, VivaError | OSError):
                log.exception("evidence.failed", execution=execution.id)
            blank = Evidence(since, [], 0, 0, 0, 0, [], 0, False, f"Viva cannot tell what it changed: {error}")
            unknown = where | _shown(store, blank) | {"changed": None}
            outputs.append(Output(unknown, unknown))
    return outputs


def record_outputs(store: Store, task: Task, execution: Execution, outputs: list[Output]) -> None:
    """In the transaction that records how the run ended."""
    if not outputs:
        return
    verdicts = {output.run["changed"] for output in outputs}
    changed = True if True in verdicts else None if None in verdicts else False
    store[Execution].update(execution, evidence=[output.run for output in outputs], changed=changed)
    wholes = {each["worktree"]: each for each in task.outputs}
    wholes |= {whole["worktree"]: whole for _, whole in outputs}
    store[Task].update(task, outputs=list(wholes.values()))


async def clear_after_check(execution: Execution) -> None:
    """A check runs the agent's code with the agent's access, so it can leave the same things behind."""
    for checkout, evidence in zip(execution.checkouts, execution.evidence, strict=False):
        repository, worktree, branch, _ = _parts(checkout)
        try:
            await clear_leftovers(repository, worktree, branch, evidence["head"])
        except (VivaError, OSError) as error:
            log.warning("leftovers.not_cleared", execution=execution.id, cause=str(error))


def _began(execution: Execution) -> int:
    """A file that was written just before the launch has the same coarse clock as the worktree's."""
    try:
        return (files_in(execution.folder) / "vivactl").stat().st_mtime_ns
    except OSError:
        return 0


def _parts(checkout: Checkout) -> tuple[Path, Path, str, str]:
    assert checkout.worktree and checkout.branch and checkout.head
    return Path(checkout.repository), Path(checkout.worktree), checkout.branch, checkout.head


def _shown(store: Store, evidence: Evidence) -> dict[str, Any]:
    commits = [{"id": each.id, "subject": redact(each.subject, store.secrets)} for each in evidence.commits]
    uncommitted = [redact(name, store.secrets) for name in evidence.uncommitted]
    return msgspec.structs.asdict(evidence) | {"commits": commits, "uncommitted": uncommitted}
