"""Filling a new worktree's submodules, from the owner's own copies where those have the commit.

No run has been in the worktree yet, so git may be pointed straight at it.
"""

import asyncio
import os
from pathlib import Path

from vivad.git.config import read_config
from vivad.git.git import CHECKOUT_TIME_LIMIT, Output, git, holds_members_work
from vivad.git.layout import common_dir, remove_tree
from vivad.model.errors import VivaError
from vivad.model.language import english


async def add_submodules(repository: Path, worktree: Path, commit: str, lock: int) -> None:
    if not (worktree / ".gitmodules").is_file():
        return
    config = await read_config(repository)
    # An address that an agent wrote is not fetched with the owner's credentials.
    by_agent = await holds_members_work(repository, commit, ".gitmodules")

    async def update(checkout: Path, path: str, settings: dict[str, str]) -> Output:
        return await git(
            checkout,
            *("submodule", "update", "--quiet", "--checkout", "--", f":(literal){path}"),
            config=config.without_filters() | settings,
            ok=None,
            seconds=CHECKOUT_TIME_LIMIT,
            holding=[lock],
        )

    async def fill(checkout: Path, owners: Path) -> None:
        for name, path in await declared_submodules(checkout):
            if config.get(f"submodule.{name}.update") == "none":
                continue
            active, copy = {f"submodule.{name}.active": "true"}, owners / "modules" / name
            local = {f"submodule.{name}.url": str(copy), "protocol.file.allow": "always"}
            if not copy.is_dir() or (await update(checkout, path, active | local)).code:
                if by_agent:
                    raise _failure(name, english("a member changed .gitmodules, and your checkout lacks that commit"))
                await asyncio.to_thread(_undo, checkout, name, path)
                if (fetched := await update(checkout, path, active)).code:
                    raise _failure(name, fetched.cause)
            await fill(checkout / path, copy)

    await fill(worktree, common_dir(repository))


async def declared_submodules(checkout: Path) -> list[tuple[str, str]]:
    """The name and path of each submodule that is both in .gitmodules and in the tree, and is wanted."""
    if not (checkout / ".gitmodules").is_file():
        return []
    listing = await git(checkout, "config", "-z", "--no-includes", "--file", ".gitmodules", "--list")
    settings = dict(line.partition("\n")[::2] for line in os.fsdecode(listing.stdout).split("\0"))
    index = (await git(checkout, "ls-files", "-z", "--stage")).stdout.split(b"\0")
    links = {os.fsdecode(entry.partition(b"\t")[2]) for entry in index if entry.startswith(b"160000")}
    named = {key[len("submodule.") : -len(".path")]: path for key, path in settings.items() if key.endswith(".path")}
    return [
        (name, path)
        for name, path in named.items()
        if path in links
        and settings.get(f"submodule.{name}.update") != "none"
        and not (name.startswith("/") or ".." in name.split("/"))
    ]


def _undo(checkout: Path, name: str, path: str) -> None:
    remove_tree(common_dir(checkout) / "modules" / name)
    remove_tree(checkout / path)
    (checkout / path).mkdir()


def _failure(name: str, cause: str) -> VivaError:
    return VivaError(
        "UNAVAILABLE",
        f"the submodule {name} cannot be checked out: {cause}",
        "Run `git submodule update --init --recursive` in your checkout,"
        f" or leave it out with `git config submodule.{name}.update none`.",
    )
