"""Trial merges, in Viva's own object store."""

from pathlib import Path

from msgspec import Struct

from vivad.delivery.integration.entries import Entry
from vivad.delivery.signing import with_twins
from vivad.git.git import git, is_ancestor
from vivad.git.merges import commit_tree, is_merged_into_any, merge_trees
from vivad.git.own_objects import own_objects
from vivad.store.store import Store


class Merged(Struct, frozen=True):
    commit: str | None  # None if it conflicts
    conflicts: list[str] = []


class TrialMerges:
    """Onto one base. Each step is remembered, so one more task costs one more merge."""

    def __init__(self, store: Store, repository: Path, base: str) -> None:
        self.store, self.repository, self.base = store, repository, base
        self._steps: dict[tuple[str, str], Merged] = {}
        self._landed: dict[str, bool] = {}
        self._trees: dict[str, str] = {}

    async def of(self, entries: list[Entry]) -> Merged:
        merged = Merged(self.base)
        for each in entries:
            if merged.commit is None:
                break
            if (step := (merged.commit, each.merged)) not in self._steps:
                with own_objects(self.repository):
                    self._steps[step] = await self._merge(merged.commit, each)
            merged = self._steps[step]
        return merged

    async def tree_of(self, commit: str) -> str:
        if commit not in self._trees:
            with own_objects(self.repository):
                self._trees[commit] = (await git(self.repository, "rev-parse", f"{commit}^{{tree}}")).text
        return self._trees[commit]

    async def has_landed(self, entry: Entry) -> bool:
        if entry.commit not in self._landed:
            with own_objects(self.repository):
                landed = await is_merged_into_any(self.repository, entry.worktree.base, entry.commit, [self.base])
            self._landed[entry.commit] = landed
        return self._landed[entry.commit]

    async def _merge(self, tip: str, entry: Entry) -> Merged:
        repository = self.repository
        if (tip == self.base or entry.worktree.after) and await is_ancestor(repository, tip, entry.merged):
            return Merged(entry.merged)
        merge = await merge_trees(repository, tip, await with_twins(self.store, repository, entry.merged, tip))
        if not merge.clean:
            return Merged(None, merge.conflicts)
        message = f"Merge task {entry.id}: {entry.title}\n"
        return Merged(await commit_tree(repository, merge.tree, [tip, entry.merged], message, stable=True))
