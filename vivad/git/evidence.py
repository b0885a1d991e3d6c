"""What a run really did to its worktree, as git tells it."""

import asyncio
import os
import re
from pathlib import Path

import msgspec

from vivad.git.bases import merge_targets
from vivad.git.git import NOT_THE_OWNERS, PLAIN_DIFF, git, is_ancestor
from vivad.git.hooks import skipped_pre_commit
from vivad.git.inspection import View, branch_tip, head_elsewhere, inspect
from vivad.git.layout import admin_dir
from vivad.git.leftovers import clear_leftovers
from vivad.git.merges import merge_trees
from vivad.git.objects import pack_loose_objects
from vivad.git.reflog import committed_on, moves_of
from vivad.git.stashes import keep_stash
from vivad.git.strays import keep_strays, kept_as, strays_of
from vivad.model.errors import VivaError
from vivad.model.language import english
from vivad.model.work import Commit, Evidence

LISTED = 100
SUBJECT_LENGTH = 200


class Diffstat(msgspec.Struct, frozen=True):
    files_changed: int = 0
    insertions: int = 0
    deletions: int = 0


async def head(repository: Path, branch: str) -> str:
    tip = await branch_tip(repository, branch)
    if tip is None:
        raise VivaError(
            "NOT_FOUND",
            f"the branch {branch} is gone from {repository}",
            f"Make it again with `git branch {branch} COMMIT`, or start a new task.",
        )
    return tip


async def last_commit(repository: Path, worktree: Path, branch: str) -> str:
    """Where the work stands, which need not be on the branch."""
    if not await head_elsewhere(repository, admin_dir(repository, worktree), branch):
        return await head(repository, branch)
    async with inspect(repository, worktree, branch) as view:
        return (await result_of(view, branch))[0]


async def gather(
    repository: Path, worktree: Path, branch: str, since: str, base_ref: str | None = None, began: int = 0
) -> Evidence:
    """Call it when a write run has ended: it also makes the worktree safe for the owner's git and the next run.

    `began` is the run's start by the file system's clock, in nanoseconds. What lay uncommitted then is no change.
    """
    await clear_leftovers(repository, worktree, branch, since)
    await pack_loose_objects(repository)
    async with inspect(repository, worktree, branch) as view:
        uncommitted = await view.changes() + await view.changes_in_submodules()
        result, note = await result_of(view, branch)
        strays = await strays_of(view, branch, [result, *await merge_targets(repository, base_ref)])
    strayed = await keep_strays(repository, branch, strays)
    commits, total, start = await own_commits(repository, since, result, base_ref)
    stat = await diffstat(repository, start, result)
    notes = [note] if note else []
    notes += [
        english(f"{each.id[:10]} was left elsewhere, and is kept as {kept_as(branch, each.id)}") for each in strays
    ]
    # A rebase, a merge or a cherry-pick makes commits too, and git runs that hook for none of them.
    parents = committed_on(view.admin, since)
    parents = {since, *(commit.id for commit in commits)} if parents is None else parents
    if commits and parents and await skipped_pre_commit(repository, worktree, parents):
        notes.append(english("the repository's pre-commit hook was skipped"))
    if stashed := await keep_stash(repository, worktree, branch):
        kept = english(f"changes were left in the task's stash, kept as {stashed[0]}")
        notes.append(english(f"{kept} and {len(stashed) - 1} more beside it") if stashed[1:] else kept)
    return Evidence(
        head=result,
        commits=commits,
        commits_total=total,
        files_changed=stat.files_changed,
        insertions=stat.insertions,
        deletions=stat.deletions,
        uncommitted=[path.decode(errors="replace") for path in uncommitted[:LISTED]],
        uncommitted_total=len(uncommitted),
        changed=result != since
        or strayed
        or (bool(uncommitted) and await asyncio.to_thread(_touched, worktree, uncommitted, began)),
        note="; ".join(notes) or None,
        elsewhere=[each.id for each in strays],
    )


def _touched(worktree: Path, names: list[bytes], began: int) -> bool:
    """A deletion or a move shows in the folders above. No program can set a ctime back."""
    paths = {worktree / part for name in map(Path, map(os.fsdecode, names)) for part in (name, *name.parents)}
    nested = any(path.is_dir() for path in (worktree / os.fsdecode(name) for name in names))
    return nested or any(path.lstat().st_ctime_ns >= began for path in paths if os.path.lexists(path))


async def since_base(repository: Path, evidence: Evidence, since: str, base: str, base_ref: str | None) -> Evidence:
    """A run's evidence widened to all that the worktree has gained since `base`."""
    changed = evidence.head != base or bool(evidence.uncommitted or evidence.elsewhere)
    if since == base:
        return msgspec.structs.replace(evidence, changed=changed)
    commits, total, start = await own_commits(repository, base, evidence.head, base_ref)
    stat = msgspec.structs.asdict(await diffstat(repository, start, evidence.head))
    return msgspec.structs.replace(evidence, commits=commits, commits_total=total, changed=changed, **stat)


async def result_of(view: View, branch: str) -> tuple[str, str | None]:
    """The commit that holds the work, and what is unusual about it."""
    tip = await branch_tip(view.repository, branch)
    if view.operation:
        # Half-way through a rebase, HEAD has only some of the commits and the branch still has them all.
        return tip or view.head, english(f"a {view.operation} was left unfinished")
    if view.head == tip:
        return tip, None
    # Without a sandbox a run can commit on a branch of any name, which then looks like one of the owner's.
    made_here = any(move.new == view.head and move.message.startswith("commit") for move in moves_of(view.admin))
    others = () if made_here else NOT_THE_OWNERS
    if tip and not (await git(view.repository, "rev-list", "-1", view.head, f"^{tip}", *others)).text:
        return tip, english(f"the worktree was left at {view.head[:10]}, not on {branch}")
    return view.head, english(f"the work is at {view.head[:10]}, which is not on {branch}")


async def diffstat(repository: Path, old: str, new: str) -> Diffstat:
    if old == new:
        return Diffstat()
    line = (await git(repository, "diff", "--shortstat", *PLAIN_DIFF, old, new, "--")).text
    counts = {word: int(number) for number, word in re.findall(r"(\d+) (file|insertion|deletion)", line)}
    return Diffstat(counts.get("file", 0), counts.get("insertion", 0), counts.get("deletion", 0))


async def own_commits(repository: Path, since: str, result: str, base_ref: str | None) -> tuple[list[Commit], int, str]:
    """The run's commits, their number, and the commit to measure them from.

    What a merge or rebase brought in from the default branch or `base_ref` is not the run's work. Other branches and
    tags do not count, since the owner may have put one on the work itself.
    """
    if result == since:
        return [], 0, since
    walk = (
        "rev-list",
        "--topo-order",
        "--boundary",
        "--no-commit-header",
        f"--format=%m%H %<({SUBJECT_LENGTH},trunc)%s",
    )
    known = (since, *await merge_targets(repository, base_ref))
    lines = (await git(repository, *walk, result, "--not", *known, "--")).text.split("\n")
    own = [line[1:].partition(" ") for line in lines if line.startswith(">")]
    edges = [line[1:].partition(" ")[0] for line in lines if line.startswith("-")]
    start = since
    for edge in edges:
        if not await is_ancestor(repository, edge, start):
            start = (await merge_trees(repository, start, edge)).tree
            break
    return [Commit(commit, subject.rstrip()) for commit, _, subject in own[:LISTED]], len(own), start
