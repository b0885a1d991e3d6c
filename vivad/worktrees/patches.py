"""What a worktree has changed, even once it is removed."""

from pathlib import Path

from msgspec.structs import asdict

from vivad.git.diffs import diff, diff_between
from vivad.git.git import resolve
from vivad.model.errors import VivaError
from vivad.model.places import Worktree
from vivad.protocol.command import reply_from
from vivad.protocol.worktree import Patch


async def changes_in(worktree: Worktree, limit: int) -> Patch:
    repository = Path(worktree.repository)
    if not worktree.removed_at:
        found = await diff(*worktree.place, worktree.base, limit, worktree.base_ref)
    elif worktree.result and (commit := await resolve(repository, worktree.result)):
        found = await diff_between(repository, worktree.base, commit, commit, limit, worktree.base_ref)
    else:
        hint = f"Merged work is in {worktree.base_ref}."
        raise VivaError("NOT_FOUND", f"{worktree.branch} was cleaned away, and git no longer has its commits", hint)
    return reply_from(Patch, worktree, **asdict(found.stat), patch=found.patch, truncated=found.truncated)
