"""`daemon.py PROGRAMS FAULTS [OPTION...]`: vivad, wired for macOS."""

import socket
import struct
import sys
from pathlib import Path

from viva_supervisor.platform import Platform
from vivad.api import owner_socket
from vivad.app.main import main

programs, faults = sys.argv.pop(1), Path(sys.argv.pop(1))


def peer_pid(connection):
    if (faults / "peer").exists():
        return int((faults / "peer").read_text())
    return struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]


owner_socket._sender = lambda frame: None  # as ZeroMQ has it there
main(Platform(True, f"{programs}/old-sh", f"{programs}/sandbox-exec", f"{programs}/security", peer_pid))
