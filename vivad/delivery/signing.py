"""Runs commit unsigned, since they hold no key. Delivery signs, if the owner's git would have."""

import os
from functools import partial
from pathlib import Path

from vivad.delivery import queries
from vivad.git.config import read_config
from vivad.git.git import git, resolve
from vivad.git.merges import commit_tree
from vivad.model.errors import VivaError
from vivad.store.store import Store

MAX_COMMITS = 1000


async def signs(repository: Path) -> bool:
    return (await git(repository, "config", "--type=bool", "--default=false", "commit.gpgSign")).text == "true"


async def sign(store: Store, repository: Path, tip: str, settled: list[str]) -> str:
    """The signed twin of `tip`: the same trees, authors and messages. The task's own branch stays as it is."""
    # So does what is `settled` or published. Any other branch may be one that the owner put on this very work.
    kept = ("--not", "--exclude=*/viva/*", "--remotes", *settled)
    walk = await git(repository, "rev-list", "--reverse", "--topo-order", "--parents", tip, *kept, "--")
    lines = walk.text.splitlines()
    if len(lines) > MAX_COMMITS:
        raise VivaError("TOO_LARGE", f"{len(lines)} commits would need signing", f"Squash them to {MAX_COMMITS}.")
    twins: dict[str, str] = {}
    for commit, *parents in map(str.split, lines):
        twin = await _twin_of(store, repository, commit)
        if twin is None:
            twin = await _replay(repository, commit, [twins.get(parent, parent) for parent in parents])
            await store.persist(partial(queries.record_twin, store, repository, commit, twin))
        twins[commit] = twin
    return twins.get(tip, tip)


async def with_twins(store: Store, repository: Path, tip: str, target: str) -> str:
    """A commit that merges as the twin of `tip` would, and needs no key: it descends from the twins made so far."""
    if queries.has_twins(store, repository):
        walk = await git(repository, "rev-list", "--topo-order", f"-{MAX_COMMITS}", tip, f"^{target}", "--")
        twins = [twin for commit in walk.text.split() if (twin := await _twin_of(store, repository, commit))]
        if twins:
            return await commit_tree(repository, f"{tip}^{{tree}}", [tip, *twins], "Trial merge\n")
    return tip


async def _twin_of(store: Store, repository: Path, commit: str) -> str | None:
    twin = queries.signed_twin(store, repository, commit)
    return await resolve(repository, twin) if twin else None  # git may have collected it


async def owners_commit(
    repository: Path, tree: str, parents: list[str], message: bytes, author: dict[str, str] | None = None
) -> str:
    """A commit as the owner's git would make it, but without hooks."""
    options = ["-S" if await signs(repository) else "--no-gpg-sign", *(f"-p{parent}" for parent in parents)]
    identity = (await read_config(repository)).identity()
    made = await git(
        repository, "commit-tree", *options, tree, stdin=message, config=identity, env=author or {}, ok=None
    )
    if made.code:
        hint = "Unlock your signing key, as by making a commit yourself, then deliver again."
        raise VivaError("UNAVAILABLE", f"git could not sign a commit in {repository}: {made.cause}", hint)
    return made.text


async def _replay(repository: Path, commit: str, parents: list[str]) -> str:
    shown = ("rev-list", "-1", "--no-commit-header", "--date=raw", "--format=%T%x00%an%x00%ae%x00%ad%x00%B", commit)
    *facts, message = (await git(repository, *shown)).stdout.removesuffix(b"\n").split(b"\0", 4)
    tree, name, email, date = map(os.fsdecode, facts)
    author = {"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": email, "GIT_AUTHOR_DATE": f"@{date}"}
    return await owners_commit(repository, tree, parents, message, author)
