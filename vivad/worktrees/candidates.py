"""Fixes the commit that a worktree would deliver."""

from vivad.git.evidence import result_of
from vivad.git.inspection import inspect
from vivad.git.snapshots import snapshot
from vivad.model.candidate import Candidate
from vivad.model.errors import VivaError, is_shortage
from vivad.model.places import Worktree


async def candidate_of(worktree: Worktree, execution_id: str | None) -> Candidate | None:
    """The one on record, if nothing has changed. None if git cannot read it."""
    try:
        async with inspect(*worktree.place) as view:
            head, _ = await result_of(view, worktree.branch)
        commit = await snapshot(*worktree.place)
    except (VivaError, OSError) as error:
        if is_shortage(error):
            raise
        return None
    known = worktree.candidate
    return known if known and known.commit == commit else Candidate(head, commit, execution_id)
