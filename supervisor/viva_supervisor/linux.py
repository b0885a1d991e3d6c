"""Linux: /proc, pidfds and inotify."""

import asyncio
import ctypes
import os
import resource
import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from viva_supervisor.job import Sighting

assert sys.platform == "linux"

_libc = ctypes.CDLL(None, use_errno=True)
# Called by number, the same on every architecture, because some builds of Python lack `os.pidfd_open`.
_PIDFD_SEND_SIGNAL, _PIDFD_OPEN = 424, 434
_RLIMIT_LOCKS = 10
_IN_MODIFY, _IN_ATTRIB, _IN_MOVED_TO, _IN_CREATE, _IN_DELETE_SELF, _IN_MOVE_SELF = 2, 4, 0x80, 0x100, 0x400, 0x800
_EVENT = struct.Struct("i8xI")  # the watch, and the length of the name that follows


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


@cache
def boot_id() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


def shared_temporary() -> str:
    return "/tmp"


def sight(pid: int) -> Sighting | None:
    """The start is in ticks since boot: psutil's `create_time` moves when the clock is set."""
    try:
        with open(f"/proc/{pid}/stat", "rb", buffering=0) as file:
            fields = file.read(2048).rpartition(b")")[2].split()
    except (FileNotFoundError, ProcessLookupError, PermissionError):
        return None
    zombie = fields[0] in b"ZX" and int(fields[17]) <= 1  # a process whose first thread ended shows as Z too
    return Sighting(pid, fields[19].decode(), int(fields[1]), int(fields[3]), zombie)


def mark_of(pid: int) -> int | None:
    try:
        limit = resource.prlimit(pid, _RLIMIT_LOCKS)[1]
    except (ProcessLookupError, PermissionError):
        return None
    return None if limit == resource.RLIM_INFINITY else limit


def _open_process(pid: int, start: str) -> int | None:
    """A descriptor that is sure to be of this very process, since the start is compared after it is opened."""
    try:
        descriptor = _checked(_libc.syscall(_PIDFD_OPEN, pid, 0))
    except OSError:
        if (seen := sight(pid)) and seen.start == start:
            raise
        return None  # gone, or the pid is now a thread's
    if (seen := sight(pid)) and seen.start == start and not seen.zombie:
        return descriptor
    os.close(descriptor)
    return None


def send_signal(pid: int, start: str, number: int) -> None:
    if (descriptor := _open_process(pid, start)) is not None:
        _libc.syscall(_PIDFD_SEND_SIGNAL, descriptor, number, None, 0)  # fails only if it is gone or not ours
        os.close(descriptor)


def _watches_in(events: bytes) -> Iterator[int]:
    offset = 0
    while offset < len(events):
        watch, length = _EVENT.unpack_from(events, offset)
        offset += _EVENT.size + length
        yield watch


class Events:
    """Calls back on the running loop when a process ends or a file changes."""

    def __init__(self) -> None:
        self._inotify: int | None = None
        self._watching: dict[int, Callable[[], None]] = {}

    def on_exit(self, pid: int, start: str, callback: Callable[[], None]) -> bool:
        """False, and no call, if the process has already ended."""
        descriptor = _open_process(pid, start)
        if descriptor is None:
            return False
        loop = asyncio.get_running_loop()

        def ended() -> None:
            loop.remove_reader(descriptor)
            os.close(descriptor)
            callback()

        loop.add_reader(descriptor, ended)
        return True

    def on_growth(self, path: Path, callback: Callable[[], None]) -> int:
        return self._watch(path, _IN_MODIFY, callback)

    def on_removal(self, path: Path, callback: Callable[[], None]) -> int:
        """When the file may have been unlinked, moved or rewritten. Losing one of several links is only an ATTRIB."""
        return self._watch(path, _IN_MODIFY | _IN_ATTRIB | _IN_DELETE_SELF | _IN_MOVE_SELF, callback)

    def on_entry(self, folder: Path, callback: Callable[[], None]) -> int:
        """When a name may have appeared in the folder."""
        return self._watch(folder, _IN_CREATE | _IN_MOVED_TO, callback)

    def _watch(self, path: Path, changes: int, callback: Callable[[], None]) -> int:
        if self._inotify is None:
            self._inotify = _checked(_libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC))
            asyncio.get_running_loop().add_reader(self._inotify, self._deliver, self._inotify)
        watch = _checked(_libc.inotify_add_watch(self._inotify, os.fsencode(path), changes))
        self._watching[watch] = callback
        return watch

    def forget(self, watch: int) -> None:
        self._watching.pop(watch, None)
        _libc.inotify_rm_watch(self._inotify, watch)

    def _deliver(self, inotify: int) -> None:
        with suppress(BlockingIOError):
            watches = set(_watches_in(os.read(inotify, 65536)))
            for watch in list(self._watching) if -1 in watches else watches:  # -1: the queue overflowed
                if callback := self._watching.get(watch):
                    callback()
