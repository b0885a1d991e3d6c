"""Other tasks' work in a candidate's history: through --after, through --base, or by a merge of the member's own."""

from collections.abc import Sequence
from pathlib import Path

from vivad.git.git import commits_among, git, is_ancestor, not_vouched_for
from vivad.model.candidate import Flag
from vivad.model.language import english
from vivad.model.places import Worktree
from vivad.store.store import Store
from vivad.worktrees.queries import live_worktrees


async def carried_by(store: Store, worktree: Worktree, commit: str, bases: Sequence[str]) -> dict[str, str]:
    """By worktree, the commit that was taken from it. That stays known when the other task moves on."""
    listing = await git(Path(worktree.repository), "rev-list", commit, "--not", *bases, "--")
    brought, found = set(listing.text.split()), dict(worktree.candidate.carries if worktree.candidate else {})
    for other in live_worktrees(store, repository=worktree.repository) if brought else []:
        if other.task_id == worktree.task_id or not (theirs := other.candidate):
            continue
        tips = [theirs.commit, theirs.head]
        if worktree.after == [other.task_id] and not worktree.asked_base:
            tips.append(worktree.base)
        own = brought - {other.base, *theirs.carries.values()}
        if tip := next((each for each in tips if each in own), None):
            found[other.id] = tip
    return {id: tip for id, tip in found.items() if tip in brought}


async def abandoned_flags(store: Store, carries: dict[str, str]) -> list[Flag]:
    """Whatever held those commits back is no longer said of them anywhere."""
    flags = []
    for id, tip in carries.items():
        other = store[Worktree].get(id)
        repository, now = Path(other.repository), other.candidate and other.candidate.commit
        moved = now and now != tip and await commits_among(repository, {now})
        if other.given_up or (now and moved and not await is_ancestor(repository, tip, now)):
            detail = english(f"a commit that task {other.task_id} has since rewritten or given up")
            flags.append(Flag("foreign_commits", detail, commit=tip))
    return flags


async def owners_history(repository: Path, start: str) -> list[str]:
    """The last commits before `start` that are on a branch or tag of the owner's. --base may name a task's work."""
    listing = (await git(repository, "rev-list", "--boundary", start, *not_vouched_for(repository), "--")).text
    return [line[1:] for line in listing.split() if line.startswith("-")] or [start]
