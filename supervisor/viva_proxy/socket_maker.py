"""Makes sockets in other networks. It is a bare interpreter of its own, since forking the proxy costs far more.

A request on stdin is a namespace's descriptor, with a byte for each socket's family. The reply carries the sockets.
A zero at the end asks for a raw socket, if the system gives one.
"""

import _socket
import ctypes
import fcntl
import posix
import sys

_NS_GET_USERNS, _NEW_USER, _NEW_NET = 0xB701, 0x10000000, 0x40000000
_setns = ctypes.CDLL(None).setns


def _make(channel: _socket.socket, namespace: int, families: bytes) -> bool:
    """There is no way back from a user namespace, so this happens in a child."""
    _setns(fcntl.ioctl(namespace, _NS_GET_USERNS), _NEW_USER)  # refused if it is ours already
    if _setns(namespace, _NEW_NET):
        return False
    made = [_socket.socket(family) for family in families if family]
    if 0 in families:
        try:  # noqa: SIM105
            made.append(_socket.socket(_socket.AF_INET, _socket.SOCK_RAW, _socket.IPPROTO_TCP))
        except OSError:
            pass
    descriptors = b"".join(each.fileno().to_bytes(4, sys.byteorder) for each in made)
    return bool(channel.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptors)]))


def _serve(channel: _socket.socket) -> None:
    while (request := channel.recvmsg(256, _socket.CMSG_SPACE(4)))[0]:
        namespace = int.from_bytes(request[1][0][2], sys.byteorder)
        if (child := posix.fork()) == 0:
            answered = False
            try:
                answered = _make(channel, namespace, request[0])
            finally:
                posix._exit(not answered)
        if posix.waitpid(child, 0)[1]:
            channel.send(b".")
        posix.close(namespace)


if __name__ == "__main__":
    _serve(_socket.socket(fileno=0))
