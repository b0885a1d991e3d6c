"""macOS: libproc and kqueue."""

import asyncio
import ctypes
import os
import select
import struct
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from viva_supervisor.arguments import environment_of
from viva_supervisor.job import Sighting

assert sys.platform == "darwin"

_libc = ctypes.CDLL(None)
_PROC_PIDTBSDINFO = 3
_BSD_INFO = struct.Struct("4xI8xI100xQQ")  # of struct proc_bsdinfo: status, ppid, start seconds and microseconds
_SZOMB = 5
_CS_DARWIN_USER_TEMP_DIR = 65537  # <unistd.h>


@cache
def boot_id() -> str:
    """Not the boot time, which moves when the clock is set."""
    value = ctypes.create_string_buffer(64)
    _libc.sysctlbyname(b"kern.bootsessionuuid", value, ctypes.byref(ctypes.c_size_t(64)), None, ctypes.c_size_t(0))
    return value.value.decode()


def shared_temporary() -> str:
    return os.confstr(_CS_DARWIN_USER_TEMP_DIR) or "/tmp"


def sight(pid: int) -> Sighting | None:
    """The start is the kernel's own record: psutil's `create_time` is adjusted when the clock is set."""
    info = ctypes.create_string_buffer(_BSD_INFO.size)
    if _libc.proc_pidinfo(pid, _PROC_PIDTBSDINFO, ctypes.c_uint64(0), info, len(info)) != len(info):
        return None
    status, parent, seconds, microseconds = _BSD_INFO.unpack(info.raw)
    try:
        return Sighting(pid, f"{seconds}.{microseconds:06}", parent, os.getsid(pid), status == _SZOMB)
    except (ProcessLookupError, PermissionError):
        return None


def mark_of(pid: int) -> int | None:
    try:
        #: $VIVA_RUN_MARK: On macOS, marks the processes of a run.
        return int(environment_of(pid)["VIVA_RUN_MARK"])
    except (KeyError, ValueError):
        return None


def _is_alive(pid: int, start: str) -> bool:
    seen = sight(pid)
    return seen is not None and seen.start == start and not seen.zombie


def send_signal(pid: int, start: str, number: int) -> None:
    if _is_alive(pid, start):
        with suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)


class Events:
    """Calls back on the running loop when a process ends or a file changes."""

    def __init__(self) -> None:
        self._queue = select.kqueue()
        self._exiting: dict[int, list[Callable[[], None]]] = {}
        self._watching: dict[int, Callable[[], None]] = {}

    def on_exit(self, pid: int, start: str, callback: Callable[[], None]) -> bool:
        """False, and no call, if the process has already ended."""
        try:
            self._add(pid, select.KQ_FILTER_PROC, select.KQ_EV_ONESHOT, select.KQ_NOTE_EXIT)
        except (ProcessLookupError, PermissionError):
            return False
        if not _is_alive(pid, start):
            return False
        self._exiting.setdefault(pid, []).append(callback)
        return True

    def on_growth(self, path: Path, callback: Callable[[], None]) -> int:
        return self._watch(path, select.KQ_NOTE_EXTEND, callback)

    def on_removal(self, path: Path, callback: Callable[[], None]) -> int:
        """When the file may have been unlinked, moved or rewritten."""
        return self._watch(path, select.KQ_NOTE_DELETE | select.KQ_NOTE_RENAME | select.KQ_NOTE_LINK, callback)

    def on_entry(self, folder: Path, callback: Callable[[], None]) -> int:
        """When a name may have appeared in the folder."""
        return self._watch(folder, 0, callback)

    def _watch(self, path: Path, notes: int, callback: Callable[[], None]) -> int:
        watch = os.open(path, os.O_EVTONLY)
        self._add(watch, select.KQ_FILTER_VNODE, select.KQ_EV_CLEAR, select.KQ_NOTE_WRITE | notes)
        self._watching[watch] = callback
        return watch

    def forget(self, watch: int) -> None:
        del self._watching[watch]
        os.close(watch)

    def _add(self, subject: int, kind: int, flags: int, notes: int) -> None:
        self._queue.control([select.kevent(subject, kind, select.KQ_EV_ADD | flags, notes)], 0)
        asyncio.get_running_loop().add_reader(self._queue.fileno(), self._deliver)

    def _deliver(self) -> None:
        for event in self._queue.control(None, 256, 0):
            if event.filter == select.KQ_FILTER_PROC:
                for ended in self._exiting.pop(event.ident, []):
                    ended()
            elif changed := self._watching.get(event.ident):
                changed()
