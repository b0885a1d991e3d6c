"""Frees the git objects of Viva's own that no candidate needs any more."""

import time
from contextlib import suppress
from pathlib import Path

from vivad.git.own_objects import prune_own_objects
from vivad.model.errors import VivaError
from vivad.store.store import Store
from vivad.worktrees.queries import repositories, unremoved_worktrees

KEPT_DAYS = 7  # longer than a trial or a delivery that a restart takes up again


async def prune_objects(store: Store) -> None:
    """Only as the daemon starts: later it remembers trial merges by their ids."""
    before = time.time() - KEPT_DAYS * 86_400
    for repository in repositories(store):
        candidates = [each.candidate for each in unremoved_worktrees(store, repository.path) if each.candidate]
        keep = [each.commit for each in candidates if each.commit != each.head]
        keep += [tree for each in candidates if each.residue for tree in each.residue.trees]
        with suppress(VivaError, OSError):  # It was moved or deleted.
            await prune_own_objects(Path(repository.path), keep, before)
