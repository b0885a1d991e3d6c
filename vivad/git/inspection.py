"""Reading a worktree that an agent has written, without running anything of the agent's.

To read a worktree, git gets a folder of Viva's making, with a copy of the index. So it never reads the worktree's
`.git` file, `commondir` or `config.worktree`, and nothing that it does changes the worktree or the repository.

Viva's git runs no hook, fsmonitor, diff driver or text conversion, and is never started in a nested repository.
"""

import asyncio
import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path

import msgspec

from vivad.git.config import read_config
from vivad.git.git import Output, git, resolve
from vivad.git.layout import common_dir, existing_admin_dir, loose_ref, module_dirs, read_line
from vivad.git.own_objects import own_folder
from vivad.model.errors import VivaError

_OPERATIONS = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "BISECT_LOG": "bisect",
}
_ON_FILES = ("core.excludesfile", "core.attributesfile", "core.autocrlf", "core.eol", "filter.lfs.", "lfs.")
_INDEX_ENTRY = re.compile(rb"([^\0]*)\0  ctime: (\d+):(\d+)\n  mtime: (\d+):(\d+)\n.*\n.*\n  size: (\d+).*\n")


class View(msgspec.Struct, frozen=True):
    """A checkout as it stood when the inspection began."""

    repository: Path
    checkout: Path
    admin: Path
    head: str
    scratch: Path

    @property
    def operation(self) -> str | None:
        """What git was left in the middle of."""
        return next((name for file, name in _OPERATIONS.items() if os.path.lexists(self.admin / file)), None)

    async def git(self, *args: str, stdin: bytes = b"", ok: tuple[int, ...] | None = (0,)) -> Output:
        """Not for `add`, `commit` or `stash`, which run git inside nested repositories, under their settings."""
        owners = await read_config(self.repository)
        # Git's folder lies outside the repository, so `includeIf "gitdir:"` would not bring these.
        config = {entry.key: entry.value for entry in owners.entries if entry.key.startswith(_ON_FILES)}
        config |= owners.without_filters() | {"core.safecrlf": "false"}
        env = {"GIT_DIR": str(self.scratch), "GIT_WORK_TREE": str(self.checkout)}
        return await git(self.repository, *args, config=config, env=env, stdin=stdin, ok=ok)

    async def changes(self) -> list[bytes]:
        """Paths that differ from HEAD or are new, and not ignored. A nested repository ends in a slash."""
        return (await self.status())[0]

    async def status(self) -> tuple[list[bytes], list[bytes]]:
        """The changes, and the paths that are ignored."""
        status = ("status", "--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=dirty")
        listing = await self.git(*status, "--ignored=matching", ok=None)
        if listing.code or not (self.scratch / "index").exists():  # the run damaged its index
            (self.scratch / "index").unlink(missing_ok=True)
            await self.git("read-tree", self.head)
            listing = await self.git(*status, "--ignored=matching")
        entries = [(entry[:2], entry[3:]) for entry in listing.stdout.split(b"\0") if entry]
        as_added = await self._as_added([path for code, path in entries if code == b" M"])
        changes = dict.fromkeys(path for code, path in entries if code != b"!!" and path not in as_added)
        return list(changes), [path for code, path in entries if code == b"!!" and path not in changes]

    async def filtered(self, paths: list[bytes]) -> dict[bytes, str]:
        """Those that need one of the owner's filters, each with its name."""
        filters = (await read_config(self.repository)).own_filters()
        if not (filters and paths):
            return {}
        fields = (await self.git("check-attr", "-z", "--stdin", "filter", stdin=b"\0".join(paths))).stdout.split(b"\0")
        named = zip(fields[0::3], map(os.fsdecode, fields[2::3]), strict=False)
        return {path: name for path, name in named if name in filters}

    async def _as_added(self, paths: list[bytes]) -> set[bytes]:
        """Filtered files that nothing has touched since `git add`.

        Git reads a file again if it is from the same second as the index, and without its filter finds it changed.
        """
        if not (filtered := await self.filtered(paths)):
            return set()
        same = set()
        for path, *noted in _INDEX_ENTRY.findall((await self.git("ls-files", "-z", "--debug")).stdout):
            if path in filtered:
                now = os.lstat(self.checkout / os.fsdecode(path))
                if [*map(int, noted)] == [
                    *divmod(now.st_ctime_ns, 10**9),
                    *divmod(now.st_mtime_ns, 10**9),
                    now.st_size,
                ]:
                    same.add(path)
        return same

    async def heed_all_files(self) -> None:
        """Clear the index's marks that have git overlook a file's changes. It costs a pass over the whole index."""
        entries = (await self.git("ls-files", "-z", "-v", ok=None)).stdout.split(b"\0")
        marked = [entry[2:] for entry in entries if entry[:1] in (b"h", b"s", b"S")]
        for option in ("--no-assume-unchanged", "--no-skip-worktree") if marked else ():
            await self.git("update-index", option, "-z", "--stdin", stdin=b"\0".join(marked) + b"\0")

    async def changes_in_submodules(self) -> list[bytes]:
        paths = []
        for module in await asyncio.to_thread(module_dirs, self.admin):
            checkout = (module / ((await read_config(module)).get("core.worktree") or "")).resolve()
            head = await resolve(module, "HEAD")
            if head and checkout.is_dir() and checkout.is_relative_to(self.checkout):
                async with _view(module, checkout, module, head) as inner:
                    prefix = os.fsencode(checkout.relative_to(self.checkout))
                    paths += [prefix + b"/" + path for path in await inner.changes()]
        return paths


async def branch_tip(repository: Path, branch: str) -> str | None:
    return loose_ref(repository, f"refs/heads/{branch}") or await resolve(repository, f"refs/heads/{branch}")


async def head_elsewhere(repository: Path, admin: Path, branch: str) -> str | None:
    """The commit at a worktree's HEAD, if a run has left the branch."""
    pointer = read_line(admin / "HEAD").removeprefix("ref: ")
    return None if pointer in ("", f"refs/heads/{branch}") else await resolve(repository, pointer)


@contextlib.asynccontextmanager
async def inspect(repository: Path, worktree: Path, branch: str) -> AsyncIterator[View]:
    admin = existing_admin_dir(repository, worktree)
    head = await head_elsewhere(repository, admin, branch) or await branch_tip(repository, branch)
    if head is None:
        raise VivaError(
            "NOT_FOUND",
            f"the branch {branch} is gone from {repository}",
            f"Its files are still in {worktree}. Make it again with `git branch {branch} COMMIT`.",
        )
    async with _view(repository, worktree.resolve(), admin, head) as view:
        yield view


def inspect_owners(
    repository: Path, checkout: Path, admin: Path, head: str
) -> contextlib.AbstractAsyncContextManager[View]:
    """A checkout of the owner's, which may hold a member's files."""
    return _view(repository, checkout, admin, head)


@contextlib.asynccontextmanager
async def _view(repository: Path, checkout: Path, admin: Path, head: str) -> AsyncIterator[View]:
    views = own_folder(repository) / "views"
    views.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(dir=views))
    try:
        await asyncio.to_thread(_furnish, scratch, common_dir(repository), admin, head)
        yield View(repository, checkout, admin, head, scratch)
    finally:
        await asyncio.to_thread(shutil.rmtree, scratch)


def _furnish(scratch: Path, common: Path, admin: Path, head: str) -> None:
    (scratch / "commondir").write_bytes(os.fsencode(f"{common}\n"))
    (scratch / "HEAD").write_text(f"{head}\n")
    index = admin / "index"
    if index.is_file() and not index.is_symlink():
        shutil.copy2(index, scratch / "index")  # with its time, by which git tells which entries to distrust
