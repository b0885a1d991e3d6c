"""The kind of machine, as a value. Only the calls into the kernel, in `system.py`, are chosen at import."""

import socket
import sys
from collections.abc import Callable
from typing import NamedTuple

_SOL_LOCAL, _LOCAL_PEERPID = 0, 2  # <sys/un.h>


def _local_peer(connection: socket.socket) -> int:
    return connection.getsockopt(_SOL_LOCAL, _LOCAL_PEERPID)


class Platform(NamedTuple):
    macos: bool
    shell: str = "/bin/sh"  # the launcher's; on macOS it is bash 3.2
    # Only macOS has these.
    sandbox_exec: str = "/usr/bin/sandbox-exec"
    security: str = "/usr/bin/security"
    peer_pid: Callable[[socket.socket], int] = _local_peer

    @property
    def sandbox(self) -> str:
        return "seatbelt" if self.macos else "bubblewrap"

    @property
    def mounts(self) -> bool:
        """Whether a job can be shown one folder in the place of another."""
        return not self.macos


NATIVE = Platform(macos=sys.platform == "darwin")
