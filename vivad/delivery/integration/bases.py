"""The commit that finished work is judged against."""

import asyncio
from contextlib import suppress
from pathlib import Path

from vivad.delivery.targets import tips_of
from vivad.git.bases import commits_at, fetch_branch, main_remote
from vivad.git.config import read_config
from vivad.git.merges import combine
from vivad.git.own_objects import copy_to_repository, own_objects
from vivad.model.errors import VivaError

_joined: dict[tuple[Path, str], tuple[list[str], str]] = {}


async def current_base(repository: Path, into: str, patience: float | None = None) -> str:
    """The owner's branch and the remote's, fetched now, or else as last fetched. If they have parted, their merge."""
    remote = main_remote(await read_config(repository))
    if remote and patience != 0:
        with suppress(TimeoutError):
            async with asyncio.timeout(patience):
                await fetch_branch(repository, remote, into)
    base = await base_as_fetched(repository, into)
    if base not in await tips_of(repository, into):
        await copy_to_repository(repository, base)  # A member may be sent to merge it.
    return base


async def base_as_fetched(repository: Path, into: str) -> str:
    """The same without the network. The merge may be in Viva's own store alone."""
    remote = main_remote(await read_config(repository))
    found = await commits_at(repository, f"refs/heads/{into}", *[f"refs/remotes/{remote}/{into}"] * bool(remote))
    tips = [found[ref] for ref in sorted(found)] or (await tips_of(repository, into))[:1]
    if not tips:
        raise VivaError("NOT_FOUND", f"{repository} has no branch {into}", "Check it out once.")
    if len(set(tips)) == 1:
        return tips[0]
    if _joined.get((repository, into), ([], ""))[0] != tips:
        _joined[repository, into] = tips, await _join(repository, {into: tips[0], f"{remote}/{into}": tips[1]})
    return _joined[repository, into][1]


async def _join(repository: Path, tips: dict[str, str]) -> str:
    try:
        with own_objects(repository):
            return await combine(repository, tips)
    except VivaError as error:
        if error.code != "CONFLICT":
            raise
        return next(iter(tips.values()))  # That conflict is the owner's own.
