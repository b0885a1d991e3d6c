"""How another process was started. Of one that is starting or ending, psutil can raise SystemError on macOS."""

import time
from contextlib import suppress

import psutil

_TRIES = 3


def arguments_of(pid: int) -> list[str]:
    """Empty if they cannot be read. A wrong answer would disown a live launcher, so it is asked again."""
    for _ in range(_TRIES):
        try:
            return psutil.Process(pid).cmdline()
        except psutil.Error:
            break
        except SystemError:
            time.sleep(0.01)
    return []


def environment_of(pid: int) -> dict[str, str]:
    with suppress(psutil.Error, OSError, SystemError):
        return psutil.Process(pid).environ()
    return {}
