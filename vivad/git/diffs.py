"""A task's changes as a patch."""

from pathlib import Path

import msgspec

from vivad.git.evidence import Diffstat, diffstat, head, own_commits, result_of
from vivad.git.git import PLAIN_DIFF, git
from vivad.git.inspection import inspect
from vivad.git.removal import is_present
from vivad.git.snapshots import working_tree


class Diff(msgspec.Struct, frozen=True):
    stat: Diffstat
    patch: str
    truncated: bool


async def diff(
    repository: Path, worktree: Path, branch: str, base: str, limit: int, base_ref: str | None = None
) -> Diff:
    """All that changed since `base`, uncommitted files included. The patch is cut at `limit` bytes; 0 leaves it out."""
    if is_present(repository, worktree):
        async with inspect(repository, worktree, branch) as view:
            commit, _ = await result_of(view, branch)
            changes = await view.changes() if commit == view.head else []
            new = await working_tree(view, changes) if changes else commit
    else:
        new = commit = await head(repository, branch)
    return await diff_between(repository, base, commit, new, limit, base_ref)


async def diff_between(repository: Path, base: str, commit: str, new: str, limit: int, base_ref: str | None) -> Diff:
    """`new` is `commit` itself, or a tree that adds uncommitted changes to it."""
    _, _, old = await own_commits(repository, base, commit, base_ref)
    stat = await diffstat(repository, old, new)
    if not limit:
        return Diff(stat, "", bool(stat.files_changed))
    prefixes = ("--src-prefix=a/", "--dst-prefix=b/")
    patch = await git(repository, "diff", *PLAIN_DIFF, *prefixes, old, new, "--", keep=limit)
    return Diff(stat, patch.stdout.decode(errors="replace"), patch.truncated)
