"""Which finished branches clash with the base or with each other, and an order in which the rest merge cleanly."""

import asyncio
from collections import Counter
from collections.abc import Mapping, Set
from itertools import combinations
from pathlib import Path

import msgspec

from vivad.git.git import git
from vivad.git.merges import commit_tree, merge_each, merge_trees
from vivad.git.spans import Span, span_of
from vivad.model.report import Clash

PAIR_LIMIT = 1000
_LISTED = 20


class Forecast(msgspec.Struct, frozen=True):
    order: list[str]  # these merge one after another without a conflict
    held: list[str]  # these conflict with the base, or with it once `order` is merged
    clashes: list[Clash]
    complete: bool  # False if more than `PAIR_LIMIT` pairs touch the same files, so that some clashes are not named


class _Branch(msgspec.Struct):
    name: str
    commit: str
    span: Span
    conflicts: list[str] | None = None  # with the base
    tree: str | None = None  # once merged into the base, if that had to be tried


async def forecast(repository: Path, base: str, commits: Mapping[str, str], first: Set[str] = frozenset()) -> Forecast:
    """`base` is a commit, and `commits` are the branches' by name, in the order to prefer. `first` yield to none."""
    branches = [await _against_base(repository, base, name, commit) for name, commit in commits.items()]
    clashes = [Clash(each.name, None, each.conflicts[:_LISTED]) for each in branches if each.conflicts is not None]
    branches = [each for each in branches if each.conflicts is None]
    sharing, moving = await asyncio.to_thread(_pairs, branches)
    clashes += await _between(repository, base, [*sharing, *moving][:PAIR_LIMIT])
    # Those with the fewest clashes go first, which holds the fewest back. A branch has at least the clashes of one
    # that it builds on, so given in order of age it follows that one.
    count = Counter(name for clash in clashes for name in (clash.id, clash.other))
    meeting = {each.name for pair in (*sharing, *moving) for each in pair}
    order, tip = [], base
    for each in sorted(branches, key=lambda each: (each.name not in first, count[each.name])):
        if each.name in meeting:
            merge = await merge_trees(repository, tip, each.commit)
            if not merge.clean:
                continue
            tip = await _trial(repository, merge.tree, tip, each.commit)
        order.append(each.name)
    return Forecast(order, [name for name in commits if name not in order], clashes, len(sharing) <= PAIR_LIMIT)


async def _against_base(repository: Path, base: str, name: str, commit: str) -> _Branch:
    span = await span_of(repository, commit, base)
    if base in span.forks or not span.meets(await span_of(repository, base, *span.forks or [commit])):
        return _Branch(name, commit, span)
    merge = await merge_trees(repository, base, commit)
    if not merge.clean:
        return _Branch(name, commit, span, merge.conflicts)
    # Its changes may have followed a file that the base has renamed.
    listing = await git(repository, "diff-tree", "-r", "-z", "--name-status", base, merge.tree)
    span.read(listing.stdout)
    return _Branch(name, commit, span, tree=merge.tree)


def _pairs(branches: list[_Branch]) -> tuple[list[tuple[_Branch, _Branch]], list[tuple[_Branch, _Branch]]]:
    """Those that share a file, and those that only clash if one moves a folder."""
    pairs = [(a, b) for a, b in combinations(branches, 2) if a.span.meets(b.span)]
    sharing = [(a, b) for a, b in pairs if a.span.shares_a_file(b.span)]
    return sharing, [(a, b) for a, b in pairs if not a.span.shares_a_file(b.span)]


async def _between(repository: Path, base: str, pairs: list[tuple[_Branch, _Branch]]) -> list[Clash]:
    firsts = {first.name: first for first, _ in pairs}
    landed = {name: await _landed(repository, base, first) for name, first in firsts.items()}
    merges = await merge_each(repository, [(landed[a.name], b.commit) for a, b in pairs])
    tried = zip(pairs, merges, strict=True)
    return [Clash(a.name, b.name, merge.conflicts[:_LISTED]) for (a, b), merge in tried if not merge.clean]


async def _landed(repository: Path, base: str, branch: _Branch) -> str:
    if base in branch.span.forks:
        return branch.commit
    tree = branch.tree or (await merge_trees(repository, base, branch.commit)).tree
    return await _trial(repository, tree, base, branch.commit)


async def _trial(repository: Path, tree: str, *parents: str) -> str:
    return await commit_tree(repository, tree, parents, "Trial merge\n")
