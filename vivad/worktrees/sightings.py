"""How a worktree stands now: its candidate, and whether that is merged. It is cheap while nothing has changed."""

from pathlib import Path
from typing import NamedTuple

from vivad.git.bases import merge_targets
from vivad.git.inspection import branch_tip
from vivad.git.merges import is_merged_into_any
from vivad.git.own_objects import own_objects
from vivad.git.readings import Reading
from vivad.git.removal import is_present
from vivad.git.spans import span_of
from vivad.model.candidate import Candidate
from vivad.model.errors import VivaError
from vivad.model.language import english
from vivad.model.places import Seen, Worktree
from vivad.model.work import Task
from vivad.store.store import Store
from vivad.system.remembered import remembered
from vivad.worktrees.candidates import candidate_from, read_worktree


class Sighting(NamedTuple):
    task: Task
    worktree: Worktree  # as it was on record
    seen: Seen
    candidate: Candidate | None


async def see(store: Store, task: Task, worktree: Worktree) -> Sighting:
    output, (repository, path, branch) = worktree.among(task.outputs), worktree.place
    try:
        if not is_present(repository, path):
            if output and output.uncommitted_total:
                lost = english(f"it left uncommitted files in {path}, which git no longer finds")
                return Sighting(task, worktree, Seen("unknown", lost), worktree.candidate)
            if not await branch_tip(repository, branch):
                return Sighting(task, worktree, Seen("unchanged"), None)
        targets = await merge_targets(repository, worktree.base_ref)
        now = await read_worktree(worktree, targets)
        candidate = await candidate_from(store, worktree, now, targets, None)
        return Sighting(task, worktree, await _seen(worktree, now, candidate), candidate)
    except (VivaError, OSError) as error:
        seen = Seen("unchanged" if output and output.changed is False else "unknown", str(error))
        return Sighting(task, worktree, seen, worktree.candidate)


async def _seen(worktree: Worktree, now: Reading, candidate: Candidate) -> Seen:
    settled = await settled_state(Path(worktree.repository), worktree.base, now.commit, tuple(candidate.targets))
    if settled and not now.unstorable:
        if settled.state == "unchanged" and candidate.elsewhere:
            return Seen("unknown", english(f"its branch has nothing to merge, but {candidate.elsewhere[0].detail}"))
        return settled
    clash = worktree.seen.clash if worktree.seen and candidate == worktree.candidate else None
    return Seen("uncommitted" if now.unstorable or now.commit != now.head else "unmerged", clash=clash)


@remembered(1000)
async def settled_state(repository: Path, base: str, commit: str, targets: tuple[str, ...]) -> Seen | None:
    """None while there is something to merge."""
    with own_objects(repository):
        if not (await span_of(repository, commit, base)).commits:
            return Seen("unchanged")
        return Seen("merged") if await is_merged_into_any(repository, base, commit, list(targets)) else None
