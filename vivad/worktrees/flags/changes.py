"""Reads commits as pairs of blobs, so that no attribute or diff setting can hide a file's content."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from vivad.git.git import git
from vivad.model.errors import VivaError
from vivad.model.language import english

T = TypeVar("T")
LARGE_FILE = 10 << 20
MOST_COMMITS = 2000
MOST_CHANGES = 50_000
MOST_BYTES = 256 << 20  # of all the versions of all the files that one question reads
_AT_ONCE = 8 << 20
_GITLINK = "160000"
_RAW = ("-z", "--raw", "--no-abbrev", "--find-renames", "--no-color", "--ignore-submodules=none", "--no-relative")


class Change(NamedTuple):
    commit: str
    path: str
    old_path: str
    old: tuple[str, ...]  # its blob in each parent that has one
    new: str | None
    gitlink: bool

    @property
    def before(self) -> str | None:
        return self.old[0] if self.old else None


def too_much(what: str) -> VivaError:
    return VivaError("TOO_LARGE", what, "Look through it yourself, then `vivactl approve` it.")


async def history(repository: Path, commit: str, known: Sequence[str]) -> tuple[list[Change], dict[str, bytes]]:
    """The changes and messages of all that `known` lacks, oldest first. A merge has what none of its parents had."""
    walk = (f"--max-count={MOST_COMMITS + 1}", "--topo-order", "--reverse", commit, "--not", *known, "--")
    log = await git(repository, "log", *_RAW, "--root", "--diff-merges=combined", "--format=%x00>%H %B", *walk)
    changes, messages = await asyncio.to_thread(_parse, log.stdout, "")
    if len(messages) > MOST_COMMITS:
        raise too_much(english(f"it has more than {MOST_COMMITS:,} commits"))
    return changes, messages


async def between(repository: Path, old: str, new: str) -> list[Change]:
    listing = await git(repository, "diff-tree", "-r", *_RAW, old, new, "--")
    return (await asyncio.to_thread(_parse, listing.stdout, new))[0]


def _parse(listing: bytes, commit: str) -> tuple[list[Change], dict[str, bytes]]:
    changes, messages = [], {}
    fields = iter(listing.split(b"\0"))
    for field in fields:
        if field.startswith(b">"):
            name, _, message = field[1:].partition(b" ")
            commit = name.decode()
            messages[commit] = message
        elif (entry := field.strip().decode()).startswith(":"):
            *words, status = entry.lstrip(":").split()
            modes, ids = words[: len(words) // 2], words[len(words) // 2 :]
            blobs = [id if id.strip("0") and mode != _GITLINK else None for mode, id in zip(modes, ids, strict=True)]
            path = old_path = next(fields).decode(errors="replace")
            if len(modes) == 2 and status[0] in "RC":
                path = next(fields).decode(errors="replace")
            old = tuple(filter(None, blobs[:-1]))
            changes.append(Change(commit, path, old_path, old, blobs[-1], modes[-1] == _GITLINK))
            if len(changes) > MOST_CHANGES:
                raise too_much(english(f"it has more than {MOST_CHANGES:,} changes to files"))
    return changes, messages


def blobs_of(changes: Iterable[Change]) -> list[str]:
    return list(dict.fromkeys(id for each in changes for id in (*each.old, each.new) if id))


class Blobs:
    def __init__(self, repository: Path) -> None:
        self._repository = repository
        self.sizes: dict[str, int] = {}

    async def weigh(self, ids: list[str]) -> None:
        if ids := [id for id in ids if id not in self.sizes]:
            listing = await git(self._repository, "cat-file", "--batch-check=%(objectsize)", stdin=_lines(ids))
            for id, size in zip(ids, listing.text.split("\n"), strict=True):
                if not size.isdigit():
                    raise VivaError("NOT_FOUND", f"git lacks the object {id}", "Run `git fsck` in the repository.")
                self.sizes[id] = int(size)

    async def read(self, ids: list[str], digest: Callable[[bytes], T], limit: int = MOST_BYTES) -> dict[str, T]:
        """What `digest` makes of each, in a thread and a few at a time. A very large one reads as empty."""
        await self.weigh(ids)
        found = {id: digest(b"") for id in ids if self.sizes[id] > LARGE_FILE}
        batches: list[list[str]] = []
        total = 0
        for id in (id for id in ids if id not in found):
            if total >= len(batches) * _AT_ONCE:
                batches.append([])
            batches[-1].append(id)
            total += self.sizes[id]
        if total > limit:
            raise too_much(english(f"its files come to more than {limit >> 20} MiB"))
        for batch in batches:
            output = await git(self._repository, "cat-file", "--batch=", "--buffer", stdin=_lines(batch))
            found |= await asyncio.to_thread(self._digest, batch, output.stdout, digest)
        return found

    def _digest(self, ids: list[str], output: bytes, digest: Callable[[bytes], T]) -> dict[str, T]:
        found, start = {}, 1  # each has an empty heading before it, and a line break after it
        for id in ids:
            found[id] = digest(output[start : start + self.sizes[id]])
            start += self.sizes[id] + 2
        return found


def _lines(ids: list[str]) -> bytes:
    return "".join(f"{id}\n" for id in ids).encode()
