"""Choosing a port on 127.0.0.1. The client and the daemon share it."""

import socket
from contextlib import suppress


def free_port(wanted: int = 0) -> int:
    """The one that is `wanted` if a server could take it, or else any. It is only bound for a moment."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        with suppress(OSError, OverflowError):
            probe.bind(("127.0.0.1", wanted))
            return int(probe.getsockname()[1])
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
