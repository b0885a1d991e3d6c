"""Fixes the commit that a worktree would deliver."""

from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from vivad.git.bases import merge_targets
from vivad.git.git import git
from vivad.git.inspection import inspect
from vivad.git.own_objects import own_objects
from vivad.git.readings import Reading, read
from vivad.git.snapshots import working_tree
from vivad.model.candidate import Candidate, Flag, Residue
from vivad.model.errors import VivaError, is_shortage
from vivad.model.execution import Execution
from vivad.model.language import english
from vivad.model.places import Worktree
from vivad.model.work import Task
from vivad.protocol.events import WorktreeChanged
from vivad.store.store import Store
from vivad.worktrees.flags.linked import LINKED_KINDS, linked_flags
from vivad.worktrees.flags.measuring import with_flags
from vivad.worktrees.queries import worktrees_of


async def read_worktree(worktree: Worktree, targets: list[str] | None = None) -> Reading:
    """As it is now. Its commit may be in Viva's own store alone."""
    targets = targets or await merge_targets(worktree.place[0], worktree.base_ref)
    return await read(*worktree.place, [worktree.base, *targets], _residue(worktree))


async def candidate_of(store: Store, worktree: Worktree, execution_id: str | None) -> Candidate | None:
    """The one on record, if nothing has changed. None if git cannot read it."""
    try:
        targets = await merge_targets(worktree.place[0], worktree.base_ref)
        return await candidate_from(store, worktree, await read_worktree(worktree, targets), targets, execution_id)
    except (VivaError, OSError) as error:
        if is_shortage(error):
            raise
        return None


async def candidate_from(
    store: Store, worktree: Worktree, now: Reading, targets: list[str], execution_id: str | None
) -> Candidate:
    known = worktree.candidate
    fixed = known if known and known.commit == now.commit else Candidate(now.head, now.commit, execution_id)
    flags = [flag for flag in fixed.flags if flag not in fixed.elsewhere and flag.kind not in LINKED_KINDS]
    fixed = replace(fixed, head=now.head, flags=flags, targets=targets, residue=_residue(worktree))
    fixed = await with_flags(store, worktree, fixed, after_run=execution_id is not None or now.unstorable)
    detail = english("commit {id:.10} was left on a side branch or a detached HEAD")
    strays = [Flag("commits_elsewhere", detail.format(id=each.id), commit=each.id) for each in now.strays]
    return replace(fixed, flags=await linked_flags(store, worktree, fixed) + fixed.flags + strays)


def _residue(worktree: Worktree) -> Residue | None:
    return worktree.candidate.residue if worktree.candidate else None


def written_by(store: Store, run: Execution) -> list[Worktree]:
    return [each for each in worktrees_of(store, run.task_id) if run.writes and each.variant == run.options.variant]


async def set_residue_aside(store: Store, run: Execution) -> None:
    """After a check of that run's work: its candidates from now on leave out what the check has written."""
    for worktree in written_by(store, run):
        with suppress(VivaError):  # The check broke the worktree, which the next look will tell.
            if (candidate := await _after_check(worktree)) != worktree.candidate:
                await store.persist(partial(record_candidate, store, worktree, candidate))


async def _after_check(worktree: Worktree) -> Candidate | None:
    if (candidate := worktree.candidate) is None:
        return None
    with own_objects(worktree.place[0]):
        async with inspect(*worktree.place) as view:
            if not (changes := await view.changes()) or view.head != candidate.head:
                return replace(candidate, residue=None)
            tree = await working_tree(view, changes)
        same = tree == (await git(view.repository, "rev-parse", f"{candidate.commit}^{{tree}}")).text
    return replace(candidate, residue=None if same else Residue(candidate.commit, tree))


def record_candidate(store: Store, worktree: Worktree, candidate: Candidate | None) -> None:
    """In the open transaction."""
    recorded = store[Worktree].get(worktree.id)
    known = recorded.candidate
    store[Worktree].update(worktree, candidate=candidate, approved=recorded.approval_with(candidate))
    if candidate is None or (known and (known.commit, known.flags) == (candidate.commit, candidate.flags)):
        return
    if candidate.execution_id is None and known and known.commit != candidate.commit:  # a run has its own events
        changed = WorktreeChanged(worktree.id, candidate.commit, known.commit)
        store.journal.append(changed, store[Task].get(worktree.task_id))
    for step in store.on_candidate:
        step(worktree)
