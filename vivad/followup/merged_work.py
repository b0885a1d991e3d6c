"""A round that has merged another task's work now builds on it, as if it had been run with `--after`."""

from functools import partial
from pathlib import Path

from vivad.git.git import is_ancestor
from vivad.model.dependency import cycle
from vivad.model.feedback import Feedback
from vivad.model.places import Worktree
from vivad.runs.run import Run
from vivad.store.store import Store
from vivad.worktrees.queries import latest_worktrees, worktrees_of
from vivad.worktrees.worktrees import standing_worktrees


def clashing(store: Store, worktree: Worktree, feedback: Feedback) -> list[Worktree]:
    """The other tasks' worktrees in the same repository."""
    others = (each for id in feedback.clashes_with for each in standing_worktrees(worktrees_of(store, id)))
    return list(
        {each.task_id: each for each in reversed(list(others)) if each.repository == worktree.repository}.values()
    )


async def note_merged_work(store: Store, run: Run) -> None:
    execution, round = run.execution, run.execution.spec.round
    if round is None:
        return

    def built_on(task_id: str) -> list[str]:
        return [id for each in latest_worktrees(store, task_id) for id in each.after]

    for own in worktrees_of(store, execution.task_id):
        for other in clashing(store, own, round.feedback) if own.variant == execution.options.variant else []:
            if not other.candidate or other.candidate.head == other.base or other.task_id in own.after:
                continue
            merged = await is_ancestor(Path(own.repository), other.candidate.head, f"refs/heads/{own.branch}")
            if merged and not cycle(own.task_id, [other.task_id], built_on):
                await store.persist(partial(store[Worktree].update, own, after=[*own.after, other.task_id]))
