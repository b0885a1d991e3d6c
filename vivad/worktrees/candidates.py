"""Fixes the commit that a worktree would deliver."""

from vivad.git.evidence import result_of
from vivad.git.inspection import inspect
from vivad.git.own_objects import own_objects
from vivad.git.snapshots import snapshot
from vivad.model.candidate import Candidate
from vivad.model.errors import VivaError, is_shortage
from vivad.model.places import Worktree
from vivad.model.work import Task
from vivad.protocol.events import WorktreeChanged
from vivad.store.store import Store
from vivad.worktrees.flags.measuring import with_flags


async def candidate_of(store: Store, worktree: Worktree, execution_id: str | None) -> Candidate | None:
    """The one on record, if nothing has changed. None if git cannot read it."""
    try:
        async with inspect(*worktree.place) as view:
            head, _ = await result_of(view, worktree.branch)
        with own_objects(view.repository):
            commit = await snapshot(*worktree.place)
    except (VivaError, OSError) as error:
        if is_shortage(error):
            raise
        return None
    known = worktree.candidate
    fixed = known if known and known.commit == commit else Candidate(head, commit, execution_id)
    return await with_flags(store, worktree, fixed, after_run=execution_id is not None)


def record_candidate(store: Store, worktree: Worktree, candidate: Candidate | None) -> None:
    """In the open transaction."""
    known = store[Worktree].get(worktree.id).candidate
    store[Worktree].update(worktree, candidate=candidate)
    if candidate is None or (known and (known.commit, known.flags) == (candidate.commit, candidate.flags)):
        return
    if known and known.commit == candidate.commit and any(it.holds and it not in known.flags for it in candidate.flags):
        store[Worktree].update(worktree, approved=None)  # the owner has not seen this one
    if candidate.execution_id is None and known and known.commit != candidate.commit:  # a run has its own events
        changed = WorktreeChanged(worktree.id, candidate.commit, known.commit)
        store.journal.append(changed, store[Task].get(worktree.task_id))
    for step in store.on_candidate:
        step(worktree)
