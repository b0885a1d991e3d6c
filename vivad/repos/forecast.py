"""Which finished branches clash with the base or with each other, and an order in which the rest merge cleanly."""

from collections import Counter
from collections.abc import Mapping
from itertools import combinations
from pathlib import Path, PurePosixPath

import msgspec

from vivad.model.report import Clash
from vivad.repos.git import git
from vivad.repos.merges import commit_tree, merge_trees

PAIR_LIMIT = 1000
_LISTED = 20


class Forecast(msgspec.Struct, frozen=True):
    order: list[str]  # these were really merged, one after another, without a conflict
    held: list[str]  # these conflict with the base, or with it once `order` is merged
    clashes: list[Clash]
    complete: bool  # False if more than `PAIR_LIMIT` pairs touch the same files, so that some clashes are not named


async def forecast(repository: Path, base: str, branches: Mapping[str, str]) -> Forecast:
    """`base` is a commit, and `branches` are commits by name, in the order to prefer."""
    clashes, landed, touched = [], {}, {}
    for name, commit in branches.items():
        merged, conflicts = await _land(repository, base, commit)
        if merged is None:
            clashes.append(Clash(name, None, conflicts))
            continue
        landed[name] = merged
        listing = await git(repository, "diff", "--name-only", "-z", "--no-renames", base, merged, "--")
        touched[name] = _Touched({path for path in listing.text.split("\0") if path})
    pairs = [(a, b) for a, b in combinations(landed, 2) if touched[a].meets(touched[b])]
    for a, b in pairs[:PAIR_LIMIT]:
        merge = await merge_trees(repository, landed[a], branches[b])
        if not merge.clean:
            clashes.append(Clash(a, b, merge.conflicts[:_LISTED]))
    # Those with the fewest clashes go first, which holds the fewest back. A branch has at least the clashes of one
    # that it builds on, so given in order of age it follows that one.
    count = Counter(name for clash in clashes for name in (clash.id, clash.other))
    order, tip = [], base
    for name in sorted(landed, key=lambda name: count[name]):
        merged, _ = await _land(repository, tip, branches[name])
        if merged:
            order.append(name)
            tip = merged
    return Forecast(order, [name for name in branches if name not in order], clashes, len(pairs) <= PAIR_LIMIT)


class _Touched:
    def __init__(self, files: set[str]) -> None:
        self.files = files
        self.folders = {str(parent) for file in files for parent in PurePosixPath(file).parents}

    def meets(self, other: "_Touched") -> bool:
        """The same file, or a file where the other has a folder."""
        return bool(self.files & other.files or self.files & other.folders or self.folders & other.files)


async def _land(repository: Path, tip: str, commit: str) -> tuple[str | None, list[str]]:
    merge = await merge_trees(repository, tip, commit)
    if not merge.clean:
        return None, merge.conflicts[:_LISTED]
    return await commit_tree(repository, merge.tree, [tip, commit], "Trial merge\n"), []
