"""Merging commits in git's object store alone: no checkout, index or branch changes."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from vivad.git.config import read_config
from vivad.git.git import git, is_ancestor
from vivad.git.spans import span_of
from vivad.model.errors import VivaError

_NAMED_FILES = 10
_SQUASH_CANDIDATES = 50


class Merge(msgspec.Struct, frozen=True):
    tree: str
    clean: bool
    conflicts: list[str]


async def merge_trees(repository: Path, ours: str, theirs: str, config: Mapping[str, str] = {}) -> Merge:
    return (await merge_each(repository, [(ours, theirs)], config))[0]


async def merge_each(repository: Path, pairs: list[tuple[str, str]], config: Mapping[str, str] = {}) -> list[Merge]:
    """Each pair of commits on its own, all in one process."""
    if not pairs:
        return []
    options = ("--stdin", "--write-tree", "-z", "--name-only", "--no-messages", "--allow-unrelated-histories")
    asked = "".join(f"{ours} {theirs}\n" for ours, theirs in pairs).encode()
    merged = await git(repository, "merge-tree", *options, stdin=asked, config=config, ok=None)
    if merged.code:
        raise VivaError(
            "NOT_FOUND", f"cannot merge in {repository}: {merged.cause}", "Check that both branches still exist."
        )
    answers = (answer.split("\0") for answer in merged.text.split("\0\0") if answer)
    return [Merge(tree, status == "1", paths) for status, tree, *paths in answers]


async def commit_tree(repository: Path, tree: str, parents: Sequence[str], message: str, stable: bool = False) -> str:
    """An unsigned commit under the owner's name.

    A `stable` one has its last parent's date, so all who make it get the same commit, and their work can be merged.
    """
    identity, dates = (await read_config(repository)).identity(), {}
    if stable:
        date = (await git(repository, "rev-list", "-1", "--no-commit-header", "--format=%cI", parents[-1])).text
        dates = {"GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}
    options = [option for parent in dict.fromkeys(parents) for option in ("-p", parent)]
    made = await git(
        repository, "commit-tree", "--no-gpg-sign", *options, tree, stdin=message.encode(), config=identity, env=dates
    )
    return made.text


async def combine(repository: Path, results: Mapping[str, str]) -> str:
    """One commit that holds all the results, which are commits by name. A conflict is an error that names it."""
    (first, combined), *others = results.items()
    names = [first]
    for name, commit in others:
        if await is_ancestor(repository, combined, commit):
            combined = commit
        elif not await is_ancestor(repository, commit, combined):
            merge = await merge_trees(repository, combined, commit)
            if not merge.clean:
                more = len(merge.conflicts) - _NAMED_FILES
                files = ", ".join(merge.conflicts[:_NAMED_FILES]) + (f" and {more} more" if more > 0 else "")
                raise VivaError(
                    "CONFLICT",
                    f"the result of {name} conflicts with that of {', '.join(names)} in {files or 'a moved folder'}",
                    f"Start after {first} alone, and ask the member to merge {name} and resolve the conflict.",
                )
            message = f"Merge the result of {name}\n"
            combined = await commit_tree(repository, merge.tree, [combined, commit], message, stable=True)
        names.append(name)
    return combined


async def is_merged(repository: Path, commit: str, target: str) -> bool:
    """Whether `target` has all of `commit`'s changes, by a merge, a rebase or a squash."""
    if await is_ancestor(repository, commit, target) or await _adds_nothing(repository, commit, target):
        return True
    # Later commits may have changed the same lines again, so look for the moment at which it was merged.
    changed = await git(repository, "diff", "--name-only", "-z", "--no-renames", f"{target}...{commit}", "--", ok=None)
    paths = [path for path in changed.text.split("\0") if path][:200]
    if not paths:
        return False
    walk = ("rev-list", "--reverse", "--first-parent", f"{commit}..{target}", "--", *paths)
    moments = (await git(repository, *walk, env={"GIT_LITERAL_PATHSPECS": "1"})).text.split()
    for moment in moments[:_SQUASH_CANDIDATES]:
        if await _adds_nothing(repository, commit, moment):
            return True
    return False


async def is_merged_into_any(repository: Path, base: str, commit: str, targets: list[str]) -> bool:
    """Whether one of `targets` has the work that leads from `base` to `commit`."""
    own = await span_of(repository, commit, base)
    if own.files:  # A branch that has touched none of its files cannot have it.
        targets = [target for target in targets if own.meets(await span_of(repository, target, base))]
    if not targets:
        return False
    # Commits that are empty or undo each other would pass for squashed into any branch.
    hollow = commit != base and (await git(repository, "diff-tree", "--quiet", base, commit, ok=(0, 1))).code == 0
    holds = is_ancestor if hollow else is_merged
    return any([await holds(repository, commit, target) for target in targets])


async def _adds_nothing(repository: Path, commit: str, target: str) -> bool:
    # A merge driver such as `ours` would drop the changes and call that clean.
    config = await read_config(repository)
    drivers = {entry.key: "false" for entry in config.entries if entry.section == "merge" and entry.name == "driver"}
    merge = await merge_trees(repository, target, commit, drivers)
    return merge.clean and merge.tree == (await git(repository, "rev-parse", f"{target}^{{tree}}")).text
