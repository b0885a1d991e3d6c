"""A job's launcher and everything below it, whether this daemon started it or an earlier one."""

import asyncio
import errno
import os
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from signal import SIGCONT, SIGKILL, SIGTERM
from typing import TypeVar

import structlog

from viva_supervisor.census import Census
from viva_supervisor.claim import NO_RESULT, Claim, read_claim
from viva_supervisor.job import OUTPUT, Ending, Identity, Sighting
from viva_supervisor.marks import mark
from viva_supervisor.system import Events, boot_id, mark_of, send_signal, sight
from viva_supervisor.temporary import remove_temporary
from viva_supervisor.watcher import JobWatcher

_PATIENCE = 5.0  # seconds for killed processes to go; one stuck in the kernel must not hold up the outcome for ever
_T = TypeVar("_T")
_log = structlog.get_logger()


class Process:
    def __init__(
        self, folder: Path, identity: Identity, events: Events, census: Census, launched: JobWatcher | None = None
    ) -> None:
        self.identity = identity
        self.pgid = identity.pid
        self._folder, self._events, self._census = folder, events, census
        self._signals: dict[int, asyncio.Task[None]] = {}
        self._listeners: list[Callable[[], None]] = []
        self._watch: int | None = None
        self._exited = asyncio.Event()
        self._this_boot = identity.boot == boot_id()
        watched = self._this_boot and identity.start and events.on_exit(identity.pid, identity.start, self._exited.set)
        if not watched:
            self._exited.set()
        # If the launcher ended unseen, its pid may since have been the id of a stranger's session.
        self._session = identity.pid if watched or launched else None
        self._watcher = launched or JobWatcher()
        self._watcher.follow(identity.pid, lambda: self.alive, self._signal)
        self._ending = asyncio.create_task(self._finish())

    @property
    def alive(self) -> bool:
        return not self._exited.is_set()

    async def wait(self) -> Ending:
        """Returns once every descendant is gone and the log is complete."""
        return await asyncio.shield(self._ending)

    async def stop(self, grace: float) -> None:
        """TERM to the command and its descendants, and KILL after `grace` seconds. The launcher records the code."""
        if self.alive:
            self._watcher.end(grace)
        await self.wait()

    def _signal(self, number: int) -> None:
        """circus says when and which. Finding whom takes a census, which is off the loop."""
        if number not in self._signals or self._signals[number].done():
            self._signals[number] = asyncio.create_task(self._persist(self._kill if number == SIGKILL else self._term))

    async def _term(self) -> None:
        # Straight after the launch there is no command to signal yet.
        while self.alive and SIGKILL not in self._signals and not await self._signal_command(SIGTERM):
            await self._exit_within(0.01)

    async def _kill(self) -> None:
        deadline = time.monotonic() + _PATIENCE
        while self.alive and time.monotonic() < deadline:
            await self._signal_command(SIGKILL)
            send_signal(self.identity.pid, self.identity.start, SIGCONT)
            await self._exit_within(0.1)
        if self.alive:
            send_signal(self.identity.pid, self.identity.start, SIGKILL)

    def on_output(self, callback: Callable[[], None]) -> None:
        """Call back on the loop whenever the log has grown, and once soon if it already holds something."""
        log = self._folder / OUTPUT
        if not self._ending.done():
            self._listeners.append(callback)
        try:
            if self._watch is None and self.alive:
                self._watch = self._events.on_growth(log, self._grew)
            if os.stat(log).st_size:
                asyncio.get_running_loop().call_soon(callback)
        except OSError as error:
            _log.warning("output.unwatched", path=str(log), error=str(error))

    async def pids(self) -> list[int]:
        """The command and its descendants, without what records the result."""
        family, claim = await self._family(), self._own_claim()
        return [seen.pid for seen in family if claim and seen.pid not in (claim.pid, claim.copier)]

    def includes(self, pid: int) -> bool:
        """Whether a process is this job's: it, or one above it, has the job's mark or is in its session."""
        wanted = mark(self._folder, self.identity.pid)
        while pid > 1 and (seen := sight(pid)):
            if mark_of(pid) == wanted or (self.alive and seen.session == self._session):
                return True
            pid = seen.parent
        return False

    def _grew(self) -> None:
        for listener in self._listeners:
            asyncio.get_running_loop().call_soon(listener)

    async def _exit_within(self, seconds: float) -> None:
        await asyncio.wait([self._ending], timeout=seconds)

    def _own_claim(self) -> Claim | None:
        claim = read_claim(self._folder)
        return claim if claim and claim.pid == self.identity.pid else None

    async def _family(self) -> list[Sighting]:
        return (await self._census.take()).family(mark(self._folder, self.identity.pid), self._session)

    async def _signal_command(self, number: int) -> bool:
        """Signal all but what records the result. False if the command was not among them."""
        claim = self._own_claim()
        if claim is None or claim.copier is None:
            return False
        targets = [seen for seen in await self._family() if seen.pid not in (claim.pid, claim.copier)]
        if wrapped := claim.sandbox == "bubblewrap":  # which would die first, and hide the command's own exit code
            targets = [seen for seen in targets if seen.parent != claim.pid]
        for seen in targets:
            send_signal(seen.pid, seen.start, number)
        return len(targets) > wrapped  # the namespace's first process takes no TERM

    async def _finish(self) -> Ending:
        await self._exited.wait()
        self._watcher.release()
        return await self._persist(self._clear_up)

    async def _persist(self, step: Callable[[], Awaitable[_T]]) -> _T:
        """While descriptors or memory have run out, wait: late is better than wrong."""
        while True:
            try:
                return await step()
            except OSError as error:
                if error.errno not in (errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.EAGAIN):
                    raise
                _log.warning("process.delayed", folder=str(self._folder), error=str(error))
                await asyncio.sleep(1)

    async def _clear_up(self) -> Ending:
        claim = read_claim(self._folder)
        if claim and claim.pid != self.identity.pid:
            return NO_RESULT  # another launcher has the job, and what is in the folder is that one's
        ending = claim.ending if claim else NO_RESULT
        if claim and self._this_boot and (claim.sandbox != "bubblewrap" or ending.exit_code is None):
            await self._tidy(lambda: self._kill_remains(claim.copier))
        if self._watch is not None:
            self._events.forget(self._watch)
            self._watch = None
        self._grew()  # the last writes may not have been announced yet
        self._listeners.clear()
        await self._tidy(lambda: remove_temporary(self._folder))
        return ending

    async def _tidy(self, step: Callable[[], Awaitable[None]]) -> None:
        """No error in clearing up may cost a job its ending."""
        try:
            await self._persist(step)
        except Exception as error:
            _log.error("process.not_cleared", folder=str(self._folder), exc_info=error)

    async def _kill_remains(self, copier: int | None) -> None:
        """The copier gets time to end by itself, which it does when it has written all that the others left."""
        began = time.monotonic()
        while (family := await self._family()) and (waited := time.monotonic() - began) < _PATIENCE:
            for seen in family:
                if seen.pid != copier or waited > _PATIENCE / 2:
                    send_signal(seen.pid, seen.start, SIGKILL)
            await asyncio.sleep(0.002 + waited / 4)
