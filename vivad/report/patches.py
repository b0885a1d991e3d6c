"""What merging a worktree's work brings, even once the worktree is removed."""

from pathlib import Path

from msgspec.structs import asdict

from vivad.delivery.integration.bases import base_as_fetched
from vivad.delivery.signing import with_twins
from vivad.delivery.targets import meant_for
from vivad.git.bases import merge_targets
from vivad.git.diffs import Diff, diff, diff_of, merge_onto, start_of_own
from vivad.git.git import is_ancestor, resolve
from vivad.git.own_objects import own_objects
from vivad.model.errors import VivaError
from vivad.model.language import english
from vivad.model.places import Worktree
from vivad.protocol.command import reply_from
from vivad.protocol.worktree import Patch
from vivad.store.store import Store
from vivad.worktrees.candidates import read_worktree
from vivad.worktrees.sightings import settled_state


class Merges:
    """For one moment: each base is looked up once."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._tips: dict[tuple[str, str], tuple[str, str | None]] = {}

    async def base_of(self, worktree: Worktree) -> tuple[str, str | None]:
        """The branch that it is meant for, and its newest commit if it has one."""
        if (key := (worktree.repository, worktree.base_ref)) not in self._tips:
            try:
                branch = await meant_for(Path(worktree.repository), worktree.base_ref)
                self._tips[key] = branch, await base_as_fetched(Path(worktree.repository), branch)
            except VivaError:
                self._tips[key] = worktree.base_ref, None
        return self._tips[key]

    async def as_delivered(self, repository: Path, commit: str, tip: str) -> str:
        with own_objects(repository):
            return await with_twins(self._store, repository, commit, tip)

    async def brought(self, worktree: Worktree, commit: str, targets: list[str], limit: int) -> Diff:
        """What the merge adds to the base. For work that is merged, conflicts or waits for another's: its own part."""
        repository, (_, tip) = Path(worktree.repository), await self.base_of(worktree)
        merges = tip and not await settled_state(repository, worktree.base, commit, tuple(targets))
        with own_objects(repository):
            alone = tip and merges and (not worktree.after or await is_ancestor(repository, worktree.base, tip))
        if (
            tip
            and alone
            and (merged := await merge_onto(repository, tip, await self.as_delivered(repository, commit, tip)))
        ):
            return await diff_of(repository, tip, merged, limit)
        start = await start_of_own(repository, worktree.base, commit, worktree.base_ref, tuple(targets))
        return await diff_of(repository, start, commit, limit)


async def changes_in(store: Store, worktree: Worktree, limit: int) -> Patch:
    commit = await _commit_of(worktree)
    if commit:
        targets = await merge_targets(Path(worktree.repository), worktree.base_ref)
        found = await Merges(store).brought(worktree, commit, targets, limit)
    else:
        found = await diff(*worktree.place, worktree.base, limit, worktree.base_ref)
    shown = {"patch": found.patch, "truncated": found.truncated, "files": found.files}
    return reply_from(Patch, worktree, commit=commit, **asdict(found.stat), **shown)


async def _commit_of(worktree: Worktree) -> str | None:
    """None while its files make no commit, as half-way through a rebase."""
    if worktree.removed_at:
        if worktree.result and (commit := await resolve(Path(worktree.repository), worktree.result)):
            return commit
        hint = english(f"Merged work is in {worktree.base_ref}.")
        raise VivaError("NOT_FOUND", f"{worktree.branch} was cleaned away, and git no longer has its commits", hint)
    try:
        return (await read_worktree(worktree)).commit
    except VivaError as error:
        if error.code != "CONFLICT":
            raise
        return None
