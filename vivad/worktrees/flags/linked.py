"""Flags on work for a branch or a worktree of the owner's. That moves by itself, so each look measures them anew."""

from pathlib import Path

from vivad.git.git import git
from vivad.git.inspection import branch_tip
from vivad.model.candidate import Candidate, Flag
from vivad.model.language import english
from vivad.model.places import Worktree
from vivad.model.work import Task
from vivad.store.store import Store
from vivad.store.task_facts import reviews_of
from vivad.worktrees.queries import write_runs

LINKED_KINDS = ("dropped_commits", "reviewed_uncommitted")


async def linked_flags(store: Store, worktree: Worktree, candidate: Candidate) -> list[Flag]:
    task, link, flags = store[Task].get(worktree.task_id), worktree.link, []
    if link is None or (task.origin and task.origin.pull):
        return []
    if dropped := await _dropped(Path(worktree.repository), link.branch, link.head, candidate):
        flags.append(
            Flag("dropped_commits", english(f"a commit that you have taken off {link.branch}"), commit=dropped)
        )
    if committed_part(task, worktree, candidate) and _is_reviewed(store, worktree):
        flags.append(Flag("reviewed_uncommitted", english("its review sees uncommitted files, which are not landed")))
    return flags


def committed_part(task: Task, worktree: Worktree, candidate: Candidate) -> str | None:
    """What `land` takes of an adopted worktree, if that is something, but not all."""
    adopted = task.origin and task.origin.adopted
    return candidate.head if adopted and candidate.head not in (candidate.commit, worktree.base) else None


async def _dropped(repository: Path, branch: str, shared: str, candidate: Candidate) -> str | None:
    """Commits that the owner has reset or amended away, perhaps for a secret in them, must not come back."""
    if (tip := await branch_tip(repository, branch)) is None or tip in (shared, candidate.head):
        return None
    common = await git(repository, "merge-base", shared, candidate.head, ok=None)
    if common.code:
        return None
    return (await git(repository, "rev-list", "-1", common.text, "--not", tip, *candidate.targets, "--")).text or None


def _is_reviewed(store: Store, worktree: Worktree) -> bool:
    required = any(run.spec.reviewer for run in write_runs(store, worktree.task_id, worktree.variant, 1))
    return required or bool(reviews_of(store, worktree.task_id, worktree.variant))
