"""Sockets that belong to a job's network. A socket stays in the namespace that it was made in, whoever holds it."""

import ctypes
import fcntl
import os
import socket
from collections.abc import Sequence

_libc = ctypes.CDLL(None, use_errno=True)
_NS_GET_USERNS, _NEW_USER, _NEW_NET = 0xB701, 0x10000000, 0x40000000


def open_namespace(pid: int, inode: int) -> int:
    """The inode shows that the pid is still the job's."""
    descriptor = os.open(f"/proc/{pid}/ns/net", os.O_RDONLY)
    if os.fstat(descriptor).st_ino != inode:
        os.close(descriptor)
        raise ProcessLookupError(pid)
    return descriptor


def sockets_in(namespace: int, families: Sequence[int]) -> list[socket.socket]:
    """There is no way back from a user namespace, so a child goes in and hands them out."""
    ours, theirs = socket.socketpair()
    with ours, theirs:
        if (child := os.fork()) == 0:
            try:
                _libc.setns(fcntl.ioctl(namespace, _NS_GET_USERNS), _NEW_USER)  # refused if it is ours already
                if _libc.setns(namespace, _NEW_NET) == 0:
                    for family in families:
                        with socket.socket(family) as made:
                            socket.send_fds(theirs, [b"."], [made.fileno()])
            finally:
                os._exit(0)
        theirs.close()
        descriptors = [descriptor for _ in families for descriptor in socket.recv_fds(ours, 1, 1)[1]]
        os.waitpid(child, 0)
    sockets = [socket.socket(fileno=descriptor) for descriptor in descriptors]
    if len(sockets) < len(families):
        raise OSError("no socket could be made in the job's network")
    for each in sockets:
        each.set_inheritable(False)
        each.setblocking(False)
    return sockets
