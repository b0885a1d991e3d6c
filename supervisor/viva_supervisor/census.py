"""Finding a launcher's descendants, wherever they have moved."""

import asyncio
import os
from collections import defaultdict

import psutil

from viva_supervisor.job import Sighting
from viva_supervisor.system import mark_of, sight


class Table:
    """The live processes at one moment."""

    def __init__(self) -> None:
        self._children: dict[int, list[Sighting]] = defaultdict(list)
        self._sessions: dict[int, list[Sighting]] = defaultdict(list)
        self._marked: dict[int | None, list[Sighting]] = defaultdict(list)
        for pid in psutil.pids():
            if pid != os.getpid() and (seen := sight(pid)) and not seen.zombie:
                self._children[seen.parent].append(seen)
                self._sessions[seen.session].append(seen)
                self._marked[mark_of(pid)].append(seen)

    def family(self, mark: int, session: int | None) -> list[Sighting]:
        """Whatever has the mark or is in the session, and all below those; the oldest first."""
        waiting = [*self._marked.get(mark, []), *(self._sessions.get(session, []) if session else [])]
        found: set[Sighting] = set()
        while waiting:
            if (seen := waiting.pop()) not in found:
                found.add(seen)
                waiting += self._children.get(seen.pid, [])
        return sorted(found, key=lambda seen: (float(seen.start), seen.pid))


class Census:
    """Reads the process table off the loop. Callers that wait together share a reading, as when all runs stop."""

    def __init__(self) -> None:
        self._next: asyncio.Task[Table] | None = None
        self._reading = asyncio.Lock()

    async def take(self) -> Table:
        """A table that was begun after this call."""
        self._next = self._next or asyncio.create_task(self._read())
        return await asyncio.shield(self._next)

    async def _read(self) -> Table:
        async with self._reading:
            self._next = None
            return await asyncio.to_thread(Table)
