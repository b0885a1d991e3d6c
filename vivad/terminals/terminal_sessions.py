"""Keeps each folder's terminals: opens them, saves their layout as it changes, and restores it after a reboot."""

import asyncio
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from subprocess import DEVNULL

from vivad.model.errors import VivaError
from vivad.model.home import Home
from vivad.protocol.tmux import Command, literal, session_name, target, terminals_server
from vivad.runs.queue import Queue
from vivad.runs.runs import Runs
from vivad.store.store import Store
from vivad.system.background import Background
from vivad.system.component import component
from vivad.terminals.layout import SILENCE_SECONDS, Layout, Survey, new_session, restore, survey

# Changes come in bursts. At a shutdown, this also lets the server go before its dying panes are taken for closed.
SETTLE_SECONDS = 0.3


@component
class TerminalSessions:
    store: Store
    home: Home
    environ: dict[str, str]
    background: Background
    queue: Queue
    runs: Runs

    def __post_init__(self) -> None:
        self.tmux = terminals_server(self.home.path, self.environ)
        self.latest = Survey("")
        self.surveyed: list[Callable[[], None]] = []
        self._opening = asyncio.Lock()
        self._watching: asyncio.Task[None] | None = None

    async def open(self, path: str, env: Mapping[str, str]) -> None:
        """See that a folder has terminals. `env` is for all that start from now on."""
        first: list[Command] = [["start-server"], *(["set-environment", "-g", *pair] for pair in env.items())]
        async with self._opening:
            if await self._is_open(path):
                await asyncio.to_thread(self.tmux.run, *first)
            else:
                await asyncio.to_thread(restore, self.tmux, self._layout(path), first)
        self.watch()

    async def add_tab(self, path: str, name: str, argv: list[str], then: list[Command]) -> None:
        """A tab that runs `argv`, beside those that the folder has or had. `then` runs before `argv` can end."""
        async with self._opening:
            start = ["new-window", "-t", target(path), "-c", literal(path)]
            if not await self._is_open(path):
                if (layout := self._layout(path)).tabs:
                    await asyncio.to_thread(restore, self.tmux, layout, [])
                else:
                    start = new_session(path)
            await asyncio.to_thread(self.tmux.run, [*start, "-n", literal(name), *argv], *then)
        self.watch()

    async def _is_open(self, path: str) -> bool:
        return await asyncio.to_thread(self.tmux.has_session, path)

    def _layout(self, path: str) -> Layout:
        if not os.path.isdir(path):
            raise VivaError("NOT_FOUND", f"the folder {path} is gone", "Dispatch its task to get it back.")
        layouts, id = self.store[Layout], session_name(path)
        with self.store.transaction():
            return next(iter(layouts.matches(id)), None) or layouts.insert(Layout(id=id, path=path))

    def watch(self) -> None:
        if self.tmux.socket.exists() and (self._watching is None or self._watching.done()):
            self._watching = self.background.spawn(self._follow())

    async def _follow(self) -> None:
        """Until the server ends. The next wait begins before each survey, so no change slips between the two."""
        with suppress(VivaError):  # tmux has been uninstalled
            argv = self.tmux.argv(["wait-for", "changed"])
            while await self._save_and_wait(argv):
                pass

    async def _save_and_wait(self, argv: list[str]) -> bool:
        waiter = await asyncio.create_subprocess_exec(
            *argv, cwd=self.tmux.folder, env=self.tmux.environ, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL
        )
        try:
            await asyncio.sleep(SETTLE_SECONDS)
            while found := await self._survey():
                with suppress(TimeoutError):
                    await asyncio.wait_for(waiter.wait(), SILENCE_SECONDS if self._at_work(found) else None)
                    return True
            return False
        finally:
            with suppress(ProcessLookupError):
                waiter.kill()

    async def _survey(self) -> Survey | None:
        async with self._opening:  # never half a restoration
            found = await asyncio.to_thread(survey, self.tmux)
        self.latest = found or Survey("")
        await self.store.persist(partial(self._save, self.latest))
        return found

    def _at_work(self, found: Survey) -> bool:
        """Whether an agent may yet fall silent out of sight. tmux tells of a tab's silence only once for each visit."""
        live = self.runs.live
        starting = any(each.options.interactive for each in self.queue.starting.values())
        return starting or any(live[id].execution.options.interactive for id in found.busy & live.keys())

    def _save(self, found: Survey) -> None:
        layouts = self.store[Layout]
        for layout in layouts.all():
            if tabs := found.tabs.get(layout.id):
                if (layout.server, layout.tabs) != (found.server, tabs):
                    layouts.update(layout, server=found.server, tabs=tabs)
            elif layout.server == found.server or not os.path.isdir(layout.path):  # else it waits to be restored
                layouts.delete(layout.id)
        for listener in self.surveyed:
            listener()
