"""Viva's own evidence of what a run did in a worktree on this machine."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import structlog
from msgspec.structs import asdict, replace

from vivad.git.evidence import gather, since_base
from vivad.git.returning import return_to_work
from vivad.model.errors import VivaError, is_shortage
from vivad.model.execution import Execution
from vivad.model.language import english
from vivad.model.places import Worktree
from vivad.model.redaction import redact
from vivad.model.work import Checkout, Commit, Evidence, Output
from vivad.runner.runner import Gathered


async def gather_output(
    execution: Execution, checkout: Checkout, worktrees: list[Worktree], secrets: Sequence[str]
) -> Gathered:
    repository, path, branch, since = checkout.repository, checkout.worktree, checkout.branch, checkout.head
    assert path and branch and since
    base_ref, base_note = next(((each.base_ref, each.note) for each in worktrees if each.path == path), (None, None))

    def kept(evidence: Evidence) -> Output:
        commits = [Commit(each.id, redact(each.subject, secrets)) for each in evidence.commits]
        uncommitted = [redact(name, secrets) for name in evidence.uncommitted]
        facts = asdict(replace(evidence, commits=commits, uncommitted=uncommitted))
        facts |= {"base": checkout.base, "base_note": base_note, "variant": execution.options.variant}
        return Output(repository=repository, worktree=path, branch=branch, **facts)

    try:
        run = await gather(Path(repository), Path(path), branch, since, base_ref, _began(execution))
        whole = await since_base(Path(repository), run, since, checkout.base or since, base_ref)
        with suppress(VivaError):  # Then it has no candidate either, and its result says why.
            await return_to_work(Path(repository), Path(path), branch, base_ref)
    except Exception as error:
        if is_shortage(error):
            raise
        if not isinstance(error, VivaError | OSError):
            structlog.get_logger().exception("evidence.failed", execution=execution.id)
        run = whole = Evidence(
            since, [], 0, 0, 0, 0, [], 0, None, english(f"Viva cannot tell what it changed: {error}")
        )
    return Gathered(kept(run), kept(whole))


def _began(execution: Execution) -> int:
    """A file that was written just before the launch has the same coarse clock as the worktree's."""
    for name in ("vivactl", "brief.md"):  # A run on another machine has only the second here.
        with suppress(OSError):
            return (execution.files / name).stat().st_mtime_ns
    return 0
