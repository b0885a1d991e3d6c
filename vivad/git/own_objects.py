"""Viva's own store of git objects, one for each repository, for all that reading and trial merges make.

Viva's own store of objects lies in its home, and has the repository's objects as alternates. So git sees both, and
writes only there.

Uncommitted files and trial merges enter your repository only at delivery, or for `--after`. At its start, the daemon
frees those that are a week old and that no worktree needs.
"""

import asyncio
import contextlib
import hashlib
import os
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from vivad.git.git import CHECKOUT_TIME_LIMIT, git, writing_to
from vivad.git.layout import common_dir, remove_tree
from vivad.model.home import current_home
from vivad.system.listing import matching


def own_folder(repository: Path) -> Path:
    """Viva's files about a repository, outside it."""
    return own_folder_at(common_dir(repository))


@lru_cache(maxsize=64)
def own_folder_at(common: Path) -> Path:
    """A report asks several times for each branch."""
    return current_home().git / hashlib.sha256(os.fsencode(common)).hexdigest()[:16]


def objects_dir(repository: Path) -> Path:
    """The store. A repository that names it in `objects/info/alternates` reads the owner's objects too."""
    objects = own_folder(repository) / "objects"
    if not os.path.exists(f"{objects}/info/alternates"):
        alternates = objects / "info/alternates"
        for folder in ("info", "pack"):
            (objects / folder).mkdir(parents=True, exist_ok=True)
        draft = alternates.with_suffix(".new")
        draft.write_bytes(os.fsencode(common_dir(repository) / "objects") + b"\n")
        draft.replace(alternates)
    return objects


@contextlib.contextmanager
def own_objects(repository: Path) -> Iterator[None]:
    """Inside it, `git(repository, ...)` and all that is built on it use the store. A candidate is found only so."""
    with writing_to(repository, objects_dir(repository)):
        yield


async def copy_to_repository(repository: Path, commit: str) -> None:
    """Give the owner's repository what it lacks of a commit and its history. Call it before a ref names that commit."""
    with own_objects(repository):
        listing = await git(repository, "rev-list", "--objects", "--no-object-names", commit, "--not", "--all")
    with writing_to(repository, None):
        asked = ("cat-file", "--batch-check=%(objectname)")
        answers = (await git(repository, *asked, stdin=listing.stdout, env={"GIT_NO_LAZY_FETCH": "1"})).text
        if missing := [line.split()[0] for line in answers.split("\n") if line.endswith(" missing")]:
            await git(
                repository,
                *("pack-objects", "--quiet", common_dir(repository) / "objects/pack/pack"),
                stdin="".join(f"{name}\n" for name in missing).encode(),
                config={"core.fsync": "pack,pack-metadata"},
                env={"GIT_ALTERNATE_OBJECT_DIRECTORIES": _quoted(objects_dir(repository))},
                seconds=CHECKOUT_TIME_LIMIT,
            )


async def prune_own_objects(repository: Path, keep: list[str], before: float) -> None:
    """Remove what was last written before that time, unless a commit or tree in `keep` needs it."""
    if not own_folder(repository).exists():
        return
    with own_objects(repository):
        walk = ("rev-list", "--objects", "--no-object-names", "--ignore-missing", *keep, "--not", "--all")
        needed = set((await git(repository, *walk)).text.split()) if keep else set()
    await asyncio.to_thread(_remove_old, own_folder(repository), needed, before)


def _remove_old(folder: Path, needed: set[str], before: float) -> None:
    for path in matching(folder, "objects/??/*") + matching(folder, "views/*"):  # A kill leaves a view behind.
        with contextlib.suppress(FileNotFoundError):
            if path.parent.name + path.name not in needed and path.lstat().st_mtime < before:
                remove_tree(path)


def _quoted(path: Path) -> str:
    """A colon would else end it."""
    return '"' + str(path).replace("\\", "\\\\").replace('"', '\\"') + '"'
