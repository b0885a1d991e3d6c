"""A task's changes as a patch."""

from pathlib import Path

import msgspec

from vivad.git.evidence import Diffstat, head, own_commits, result_of
from vivad.git.git import PLAIN_DIFF, git, is_ancestor
from vivad.git.inspection import inspect
from vivad.git.merges import merge_trees
from vivad.git.own_objects import own_objects
from vivad.git.removal import is_present
from vivad.git.snapshots import working_tree
from vivad.model.work import FileChange
from vivad.system.remembered import remembered

LISTED_FILES = 1000


class Diff(msgspec.Struct, frozen=True):
    stat: Diffstat
    patch: str
    truncated: bool
    files: list[FileChange]


async def diff(
    repository: Path, worktree: Path, branch: str, base: str, limit: int, base_ref: str | None = None
) -> Diff:
    """The folder as it is, for work that makes no commit, such as a rebase that was left half-way."""
    with own_objects(repository):
        if is_present(repository, worktree):
            async with inspect(repository, worktree, branch) as view:
                commit, _ = await result_of(view, branch)
                changes = await view.changes() if commit == view.head else []
                new = await working_tree(view, changes) if changes else commit
        else:
            new = commit = await head(repository, branch)
        _, _, old = await own_commits(repository, base, commit, base_ref)
    return await diff_of(repository, old, new, limit)


@remembered(1000)
async def merge_onto(repository: Path, target: str, commit: str) -> str | None:
    """What `target` becomes once `commit` is merged into it. None if they conflict."""
    with own_objects(repository):
        if await is_ancestor(repository, target, commit):
            return commit
        merge = await merge_trees(repository, target, commit)
    return merge.tree if merge.clean else None


@remembered(1000)
async def start_of_own(repository: Path, base: str, commit: str, base_ref: str, _targets: tuple[str, ...]) -> str:
    """What to compare `commit` with to see the task's own changes, while its base has these tips."""
    with own_objects(repository):
        return (await own_commits(repository, base, commit, base_ref))[2]


async def diff_of(repository: Path, old: str, new: str, limit: int) -> Diff:
    """Between commits or trees. The patch is cut at `limit` bytes; 0 leaves it out."""
    stat, files = await _counts(repository, old, new)
    if not (limit and files):
        return Diff(stat, "", bool(files), files)
    prefixes = ("--src-prefix=a/", "--dst-prefix=b/")
    with own_objects(repository):
        patch = await git(repository, "diff", *PLAIN_DIFF, *prefixes, old, new, "--", keep=limit)
    return Diff(stat, patch.stdout.decode(errors="replace"), patch.truncated, files)


@remembered(500)
async def _counts(repository: Path, old: str, new: str) -> tuple[Diffstat, list[FileChange]]:
    with own_objects(repository):
        listing = await git(repository, "diff", "--numstat", "-z", *PLAIN_DIFF, old, new, "--")
    fields, files = iter(listing.stdout.decode(errors="replace").split("\0")[:-1]), []
    for field in fields:
        *counts, path = field.split("\t", 2)
        added, removed = (None if count == "-" else int(count) for count in counts)
        before, path = (None, path) if path else (next(fields), next(fields))
        files.append(FileChange(path, added, removed, before))
    stat = Diffstat(len(files), sum(each.insertions or 0 for each in files), sum(each.deletions or 0 for each in files))
    return stat, files[:LISTED_FILES]
