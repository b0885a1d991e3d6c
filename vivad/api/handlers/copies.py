"""The repositories that the owner sends from another machine."""

import asyncio
from collections import defaultdict
from pathlib import Path

from vivad.api.call import Call
from vivad.api.command import handles
from vivad.git.copies import copy_of, copy_path, open_copy, update_copy
from vivad.model.errors import VivaError
from vivad.model.home import Home
from vivad.model.options import Arguments
from vivad.model.places import Repository
from vivad.protocol.copies import LIST, OPEN, UPDATE, Copy, Opened, Opening, Update, Updated
from vivad.store.store import Store
from vivad.system.component import component
from vivad.worktrees.queries import live_worktrees
from vivad.worktrees.registry import record_repository


@component
class CopyHandlers:
    store: Store
    home: Home

    def __post_init__(self) -> None:
        self._turns: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    @handles(LIST)
    def copies(self, call: Call, args: Arguments) -> list[Copy]:
        return [
            Copy(found.origin, each.path, bool(live_worktrees(self.store, repository=each.path, limit=1)))
            for each in self.store[Repository].where("1")
            if (found := copy_of(Path(each.path)))
        ]

    @handles(OPEN)
    async def open(self, call: Call, args: Opening) -> Opened:
        async with self._turns[args.origin]:
            return await open_copy(self.home, args)

    @handles(UPDATE)
    async def update(self, call: Call, args: Update) -> Updated:
        path = copy_path(self.home, args.origin)
        if not copy_of(path):
            raise VivaError("NOT_FOUND", f"there is no copy of {args.origin}", "Ask for `copy.open` first.")
        async with self._turns[args.origin]:
            await update_copy(path, args)
        call.commit(lambda: record_repository(self.store, path))
        folder = path / args.folder
        inside = (each for each in (folder, *folder.parents) if each.is_dir() and each.resolve().is_relative_to(path))
        return Updated(str(next(inside, path)))
