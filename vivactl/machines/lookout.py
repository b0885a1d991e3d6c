"""While a machine is silent, a process of its own goes on trying it, so that no `status` or report has to wait.

The process holds the lock of a mark, which says since when. The mark's time is when a command last asked.
`vivactl status` imports this, so it stays clear of slow imports.
"""

import fcntl
import os
import re
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime

from vivactl.client import HANDSHAKE, NOT_RUNNING, Refusal
from vivactl.machines.remote import Remote
from vivad.model.home_paths import home_folder
from vivad.protocol.machine import SILENT, stored_machine

LOOKOUT_SECONDS = 600  # after a command last asked
_PAUSE = 1  # second between tries, in which another command can have the connection's lock
# Any other failure is an answer, which a command gets as quickly. Refused logins, repeated, can get the owner banned.
_SILENCE = "(?i)timed out|No route to host|Host is down|Temporary failure|nothing came in"


def silent_since(remote: Remote) -> str | None:
    """None unless it is still being tried. Asking keeps that up."""
    with suppress(OSError), open(os.path.join(remote.folder, SILENT)) as mark:
        try:
            fcntl.flock(mark, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            if _is_wanted(mark.fileno()):  # It is not after a long sleep, when anything may have changed.
                os.utime(mark.fileno())
                return mark.read()
    return None


def look_out_for(remote: Remote) -> None:
    """Unless another process does already."""
    import subprocess

    with suppress(OSError), open(os.path.join(remote.folder, SILENT), "a") as mark:
        fcntl.flock(mark, fcntl.LOCK_EX | fcntl.LOCK_NB)
        mark.truncate(0)
        print(datetime.now(UTC).isoformat(), end="", file=mark, flush=True)
        argv, quiet = [sys.executable, "-P", "-m", __name__, remote.machine.name], subprocess.DEVNULL
        env = os.environ | {"VIVA_HOME": home_folder()}
        subprocess.Popen(argv, stdin=mark, stdout=quiet, stderr=quiet, cwd="/", env=env, start_new_session=True)


def _is_wanted(mark: int) -> bool:
    """Any answer from the machine removes the mark."""
    found = os.fstat(mark)
    return bool(found.st_nlink) and abs(time.time() - found.st_mtime) < LOOKOUT_SECONDS


def _keep_trying(remote: Remote, mark: int) -> None:
    while _is_wanted(mark):
        began = time.monotonic()
        try:
            remote.call("daemon.info", {}, patience=0)
            return
        except Refusal as refusal:
            hangs = refusal.code == NOT_RUNNING and time.monotonic() - began > HANDSHAKE
            if not (hangs or re.search(_SILENCE, refusal.message)):
                return
        time.sleep(_PAUSE)


if __name__ == "__main__":
    _keep_trying(Remote(stored_machine(home_folder(), sys.argv[1])), sys.stdin.fileno())
