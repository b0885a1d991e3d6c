"""Sockets that belong to a job's network. A socket stays in the namespace that it was made in, whoever holds it."""

import os
import socket
import subprocess
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

RAW = 0  # as the last of the families: a raw socket for TCP, which is left out where it is not permitted
_AT_ONCE = 200  # a message carries at most 253 descriptors
# Read now, so that an upgrade cannot change it under a running proxy.
_MAKER = Path(__file__).with_name("socket_maker.py").read_text("utf-8")


def open_namespace(pid: int, inode: int) -> int:
    """The inode shows that the pid is still the job's."""
    descriptor = os.open(f"/proc/{pid}/ns/net", os.O_RDONLY)
    if os.fstat(descriptor).st_ino != inode:
        os.close(descriptor)
        raise ProcessLookupError(pid)
    return descriptor


def sockets_in(namespace: int, families: Sequence[int]) -> list[socket.socket]:
    if _maker()[0].poll() is not None:
        _maker()[1].close()
        _maker.cache_clear()
    channel, sockets = _maker()[1], list[socket.socket]()
    for first in range(0, len(families), _AT_ONCE):
        socket.send_fds(channel, [bytes(families[first : first + _AT_ONCE])], [namespace])
        sockets += [socket.socket(fileno=descriptor) for descriptor in socket.recv_fds(channel, 1, _AT_ONCE)[1]]
    if len(sockets) < len(families) - families.count(RAW):
        raise OSError("no socket could be made in the job's network")
    for each in sockets:
        each.setblocking(False)
    return sockets


@cache
def _maker() -> tuple[subprocess.Popen[bytes], socket.socket]:
    """It ends when its channel does."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        return subprocess.Popen([sys.executable, "-IS", "-c", _MAKER], stdin=theirs.fileno()), ours
