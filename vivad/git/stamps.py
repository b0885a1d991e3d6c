"""Telling that a worktree has not changed, without starting git."""

import os
import stat
from pathlib import Path
from typing import NamedTuple

from vivad.git.layout import admin_dir, common_dir, read_line

_MOST_FILES = 200_000  # past that, git is the quicker
_TICK = 30_000_000  # nanoseconds within which two writes may get the same time
_COARSE_TICK = 2_000_000_000


class Stamp(NamedTuple):
    digest: int
    newest: int  # no program can set a ctime back

    def is_before(self, moment: int) -> bool:
        """Whether every write after that moment, in nanoseconds, is sure to give another stamp."""
        return self.newest + (_TICK if self.newest % 1_000_000_000 else _COARSE_TICK) < moment


def stamp_of(repository: Path, worktree: Path, branch: str, ignored: frozenset[str]) -> Stamp | None:
    """Of its files but the `ignored` paths, and of its HEAD, index and refs. None if there are too many."""
    common, admin = common_dir(repository), admin_dir(repository, worktree)
    refs = os.path.dirname(f"refs/heads/{branch}"), read_line(admin / "HEAD").removeprefix("ref: ")
    shared = [f"{common}/{name}" for name in (*refs, "packed-refs", "config", "info/exclude") if name]
    pending, digest, newest = [str(worktree), str(admin), *shared], 0, 0
    for _ in range(_MOST_FILES):
        if not pending:
            return Stamp(digest, newest)
        if (path := pending.pop()) in ignored:
            continue
        try:
            status = os.lstat(path)
            if stat.S_ISDIR(status.st_mode):
                pending += [f"{path}/{name}" for name in os.listdir(path)]
        except (OSError, ValueError):
            continue
        digest += hash((path, status.st_ino, status.st_ctime_ns, status.st_mtime_ns, status.st_size))
        newest = max(newest, status.st_ctime_ns)
    return None
