"""The base of a task that works for a branch or a pull request."""

from pathlib import Path

from vivad.git.bases import Base, choose_base, existing_branch, fetch_pull
from vivad.git.inspection import branch_tip
from vivad.git.named_branches import require_workable
from vivad.model.errors import VivaError
from vivad.model.language import english
from vivad.model.options import RunOptions
from vivad.model.origin import Link, Origin
from vivad.worktrees.links import adopted_checkout


async def existing_start(
    repository: Path, origin: Origin, options: RunOptions, asked_at: float
) -> tuple[Base, Link] | None:
    """None if the branch is still to be made. `--base` then only says what the work is meant to be merged into."""
    if pull := origin.pull:
        name, tip, what = pull.branch, await fetch_pull(repository, pull), english(f"pull request #{pull.number}")
    elif origin.branch:
        name = origin.branch
        await require_workable(repository, name, origin.adopted)
        if origin.adopted:
            what, found = str(adopted_checkout(repository, origin).path), await branch_tip(repository, name)
        else:
            base = await existing_branch(repository, name, asked_at)
            what, found = base.ref if base else name, base.commit if base else None
        if found is None:
            return None
        tip = found
    else:
        return None
    if options.after:
        hint = "Leave --after out, and ask the member to merge that task's branch."
        raise VivaError("INVALID", f"the task starts from {what}, so it cannot start from another's result", hint)
    into = await choose_base(repository, options.base or (pull.into if pull else None), asked_at)
    here = tip if pull else await branch_tip(repository, name) or tip  # which may be behind the remote's
    return Base(into.ref, tip, english(f"started from {what}")), Link(name, here, here)
