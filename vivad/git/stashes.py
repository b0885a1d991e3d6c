"""A stash of the worktree's own.

Git keeps a repository's one stash in `refs/stash` and `logs/refs/stash`, and locks them by making files beside them. So
a run sees folders of its own in place of `refs` and `logs/refs`, with the real folders below those put back read-only.

That stash outlasts the run, and your `git gc`. What a run leaves there is named in its evidence and kept
as `refs/viva/stashed/TASK/COMMIT`, also once the worktree is gone. If you have a stash, `git fsck` in a run calls the
task's empty one an invalid pointer. With the sandbox off, a run shares your stash.
"""

import contextlib
import os
from pathlib import Path

from viva_supervisor.rules import Rule
from vivad.git.git import commits_among, git
from vivad.git.layout import common_dir, read_line, remove_tree, stash_dir, task_refs

KEPT = 100
# The owner's `refs/stash` shows through once it is packed, and `git stash pop` would apply it. So an empty stash points
# to this ref, which is not there. Git makes it with the first entry, and the run's hook moves it into place.
FIRST_ENTRY = "refs/viva-first-stash"
_FOLDERS = {"refs": "refs", "logs/refs": "logs"}


def stash_rules(repository: Path, worktree: Path) -> list[Rule]:
    common, stash = common_dir(repository), stash_dir(repository, worktree)
    (common / "refs/tags").mkdir(exist_ok=True)  # or a new tag would seem to be made
    rules = []
    for name, own_name in _FOLDERS.items():
        real, own = common / name, stash / own_name
        below = [entry.name for entry in os.scandir(real) if entry.is_dir()]
        _tidy(own, below)
        rules += [Rule(real, "write", own), *(Rule(real / name, "read") for name in below)]
    if (common / "logs/refs/stash").exists():
        # Without a log, git would begin by deleting the ref.
        for name, text in (("logs/stash", ""), ("refs/stash", f"ref: {FIRST_ENTRY}\n")):
            with contextlib.suppress(FileExistsError), (stash / name).open("xb") as file:
                file.write(text.encode())
    return rules


def _tidy(own: Path, mount_points: list[str]) -> None:
    """The sandbox must meet no link here. Mount points stay, since a check that outlived the daemon may use them."""
    own.mkdir(parents=True, exist_ok=True)
    for left in os.scandir(own):
        is_stash = left.name == "stash" and left.is_file(follow_symlinks=False)
        if not is_stash and not (left.name in mount_points and left.is_dir(follow_symlinks=False)):
            remove_tree(Path(left))


async def keep_stash(repository: Path, worktree: Path, branch: str) -> list[str]:
    """Give each entry a ref that the owner's git sees and that outlasts the worktree, and name them, newest first."""
    stash, prefix = stash_dir(repository, worktree), f"{task_refs('stashed', branch)}/"
    entries = [line.split(" ")[1] for line in read_line(stash / "logs/stash", 1 << 20).split("\n") if " " in line]
    listing = stash / "kept"  # The task's other refs there are from an earlier worktree, and stay.
    kept_before = read_line(listing, 1 << 20).split()
    if not entries and not kept_before:
        return []
    commits = await commits_among(repository, entries)
    wanted = {prefix + entry[:10]: entry for entry in reversed(entries[-KEPT:]) if entry in commits}
    steps = [f"delete {ref}\n" for ref in kept_before if ref not in wanted]
    steps += [f"update {ref} {commit}\n" for ref, commit in wanted.items()]
    await git(repository, "update-ref", "--no-deref", "--stdin", stdin="".join(steps).encode())
    listing.write_bytes(os.fsencode("\n".join(wanted)))
    return list(wanted)
