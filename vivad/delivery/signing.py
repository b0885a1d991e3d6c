"""Runs commit unsigned, since they hold no key. Delivery signs, if the owner's git would have."""

import os
from functools import partial
from pathlib import Path

from msgspec import Struct

from vivad.delivery import queries
from vivad.git.config import read_config
from vivad.git.git import git, resolve
from vivad.git.merges import commit_tree
from vivad.model.errors import VivaError
from vivad.store.store import Store

MAX_COMMITS = 1000


async def signs(repository: Path) -> bool:
    return (await git(repository, "config", "--type=bool", "--default=false", "commit.gpgSign")).text == "true"


async def sign(store: Store, repository: Path, tip: str, settled: list[str], wordings: dict[str, bytes]) -> str:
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
            original, parents = await original_of(repository, commit), [twins.get(each, each) for each in parents]
            message = wordings.get(commit, original.message)
            twin = await owners_commit(repository, original.tree, parents, message, original.author)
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


class Original(Struct):
    """What a commit that stands for another takes over from it."""

    tree: str
    parents: list[str]
    author: dict[str, str]  # as git's variables
    message: bytes


async def original_of(repository: Path, commit: str) -> Original:
    form = "--format=%T%x00%P%x00%an%x00%ae%x00%ad%x00%B"
    shown = await git(repository, "rev-list", "-1", "--no-commit-header", "--date=raw", form, commit)
    *facts, message = shown.stdout.removesuffix(b"\n").split(b"\0", 5)
    tree, parents, name, email, date = map(os.fsdecode, facts)
    author = {"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": email, "GIT_AUTHOR_DATE": f"@{date}"}
    return Original(tree, parents.split(), author, message)
