"""The files that a stretch of history touches. Two stretches that do not meet merge cleanly, so git need not try."""

import asyncio
import os
from pathlib import Path

import msgspec

from vivad.git.git import git

_OUTPUT_LIMIT = 4 << 20
_LOG = (
    *("log", "-z", "--format=%x01%H %P", "--name-status", "--root", "--diff-merges=first-parent"),
    *("--no-renames", "--no-color", "--ignore-submodules=none"),
)


class Span(msgspec.Struct):
    commits: set[str] = set()
    forks: set[str] = set()  # the commits outside it that it builds on
    files: set[str] = set()
    folders: set[str] = set()
    added_to: set[str] = set()
    deleted_from: set[str] = set()
    whole: bool = True  # False if it was too long to read, and so may touch anything

    def read(self, listing: bytes) -> None:
        """Add what `-z --name-status` printed."""
        fields = iter(os.fsdecode(listing).split("\0"))
        for field in fields:
            if field.startswith("\1"):
                commit, *parents = field[1:].split()
                self.commits.add(commit)
                self.forks.update(parents)
            elif field.strip():
                self._note(field.strip(), next(fields))
        self.forks -= self.commits

    def _note(self, status: str, file: str) -> None:
        folders = [file[:end] for end, letter in enumerate(file) if letter == "/"]
        self.files.add(file)
        self.folders.update(folders)
        if status in ("A", "D"):
            (self.added_to if status == "A" else self.deleted_from).update(folders)

    def shares_a_file(self, other: "Span") -> bool:
        """The same file, or a file where the other has a folder."""
        pairs = (self.files, other.files), (self.files, other.folders), (self.folders, other.files)
        return not (self.whole and other.whole and all(mine.isdisjoint(theirs) for mine, theirs in pairs))

    def meets(self, other: "Span") -> bool:
        """A new file also conflicts with the move of its folder."""
        moved = self.added_to & other.deleted_from or self.deleted_from & other.added_to
        return bool(moved) or self.shares_a_file(other)


async def span_of(repository: Path, tip: str, *before: str) -> Span:
    """The commits that `tip` has and none of `before` has."""
    span = Span()
    if tip in before:
        return span
    log = await git(repository, *_LOG, tip, "--not", *sorted(before), "--", keep=_OUTPUT_LIMIT)
    if log.truncated:
        return Span({tip}, whole=False)
    await asyncio.to_thread(span.read, log.stdout)
    return span
