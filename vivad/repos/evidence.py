"""What a run really did to its worktree, as git tells it."""

import re
from pathlib import Path

import msgspec

from vivad.model.errors import VivaError
from vivad.repos.git import NOT_THE_OWNERS, PLAIN_DIFF, git, is_ancestor
from vivad.repos.hooks import skipped_pre_commit
from vivad.repos.inspection import View, branch_tip, inspect
from vivad.repos.leftovers import clear_leftovers
from vivad.repos.merges import merge_trees
from vivad.repos.objects import pack_loose_objects

LISTED = 100
SUBJECT_LENGTH = 200


class Commit(msgspec.Struct, frozen=True):
    id: str
    subject: str


class Diffstat(msgspec.Struct, frozen=True):
    files_changed: int = 0
    insertions: int = 0
    deletions: int = 0


class Evidence(msgspec.Struct, frozen=True):
    """The three counts are of committed work. The lists hold at most `LISTED` items, newest commit first."""

    head: str
    commits: list[Commit]
    commits_total: int
    files_changed: int
    insertions: int
    deletions: int
    uncommitted: list[str]
    uncommitted_total: int
    changed: bool
    note: str | None = None
    """An unusual state that the worktree was left in, or a commit hook that did not run."""


async def head(repository: Path, branch: str) -> str:
    tip = await branch_tip(repository, branch)
    if tip is None:
        raise VivaError(
            "NOT_FOUND",
            f"the branch {branch} is gone from {repository}",
            f"Make it again with `git branch {branch} COMMIT`, or start a new task.",
        )
    return tip


async def gather(repository: Path, worktree: Path, branch: str, since: str) -> Evidence:
    """Call it when a write run has ended: it also makes the worktree safe for the owner's git and the next run."""
    await clear_leftovers(repository, worktree, branch, since)
    async with inspect(repository, worktree, branch) as view:
        uncommitted = await view.changes() + await view.changes_in_submodules()
        result, note = await result_of(view, branch)
    commits, total, start = await own_commits(repository, since, result)
    stat = await diffstat(repository, start, result)
    if result != since:
        await pack_loose_objects(repository)
    if commits and await skipped_pre_commit(repository, worktree, {since, *(commit.id for commit in commits)}):
        note = "; ".join(filter(None, (note, "the repository's pre-commit hook was skipped")))
    return Evidence(
        head=result,
        commits=commits,
        commits_total=total,
        files_changed=stat.files_changed,
        insertions=stat.insertions,
        deletions=stat.deletions,
        uncommitted=[path.decode(errors="replace") for path in uncommitted[:LISTED]],
        uncommitted_total=len(uncommitted),
        changed=result != since or bool(uncommitted),
        note=note,
    )


async def since_base(repository: Path, evidence: Evidence, base: str) -> Evidence:
    """A run's evidence widened to all that the worktree has gained since `base`."""
    commits, total, start = await own_commits(repository, base, evidence.head)
    stat = msgspec.structs.asdict(await diffstat(repository, start, evidence.head))
    changed = evidence.head != base or bool(evidence.uncommitted)
    return msgspec.structs.replace(evidence, commits=commits, commits_total=total, changed=changed, **stat)


async def result_of(view: View, branch: str) -> tuple[str, str | None]:
    """The commit that holds the work, and what is unusual about it."""
    tip = await branch_tip(view.repository, branch)
    if view.operation:
        # Half-way through a rebase, HEAD has only some of the commits and the branch still has them all.
        return tip or view.head, f"a {view.operation} was left unfinished"
    if view.head == tip:
        return tip, None
    if tip and not (await git(view.repository, "rev-list", "-1", view.head, f"^{tip}", *NOT_THE_OWNERS)).text:
        return tip, f"the worktree was left at {view.head[:10]}, not on {branch}"
    return view.head, f"the work is at {view.head[:10]}, which is not on {branch}"


async def diffstat(repository: Path, old: str, new: str) -> Diffstat:
    if old == new:
        return Diffstat()
    line = (await git(repository, "diff", "--shortstat", *PLAIN_DIFF, old, new, "--")).text
    counts = {word: int(number) for number, word in re.findall(r"(\d+) (file|insertion|deletion)", line)}
    return Diffstat(counts.get("file", 0), counts.get("insertion", 0), counts.get("deletion", 0))


async def own_commits(repository: Path, since: str, result: str) -> tuple[list[Commit], int, str]:
    """The run's commits, their number, and the commit to measure them from.

    Commits of the owner's that a merge or rebase brought in are not the run's work.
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
    lines = (await git(repository, *walk, result, f"^{since}", *NOT_THE_OWNERS, "--")).text.split("\n")
    own = [line[1:].partition(" ") for line in lines if line.startswith(">")]
    edges = [line[1:].partition(" ")[0] for line in lines if line.startswith("-")]
    start = since
    for edge in edges:
        if not await is_ancestor(repository, edge, start):
            start = (await merge_trees(repository, start, edge)).tree
            break
    return [Commit(commit, subject.rstrip()) for commit, _, subject in own[:LISTED]], len(own), start
