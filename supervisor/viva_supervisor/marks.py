"""The number that all descendants of a launcher inherit. `launcher.sh` sets it, and `system.mark_of` reads it."""

import os
import zlib
from functools import cache
from pathlib import Path

from viva_supervisor.system import mark_of


def mark(folder: Path, launcher: int) -> int:
    """It lies below this process's own, if that runs inside a job: a limit cannot be raised."""
    ceiling = _own_mark() or 1 << 62
    return ceiling // 2 + (zlib.crc32(os.fsencode(folder)) << 24) % (ceiling // 4 or 1) + launcher


def is_marked(pid: int) -> bool:
    """Whether a process came from some job. On Linux it can change its mark, but not be rid of it."""
    return mark_of(pid) not in (None, _own_mark())


@cache
def _own_mark() -> int | None:
    return mark_of(os.getpid())
