"""Notices when a job looks on its own loopback for a service of this machine, such as a database.

The kernel turns such a connection away without the proxy. A listener would take the port from the job's own servers,
so a raw socket overhears the kernel's answers instead.
"""

import array
import asyncio
import socket
import struct
import time
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from viva_proxy.dialing import Dialer
from viva_proxy.hosts import Host

_SO_ATTACH_FILTER, _LISTENING = 26, "0A"
_ACCEPTED, _TURNED_AWAY = 0x12, 0x14  # TCP's flags: ACK with SYN, and ACK with RST
_STEPS = [  # classic BPF, which passes only the TCP packets that have these flags
    (0xB1, 0, 0, 0),  # the length of the IP header
    (0x50, 0, 0, 13),  # the flags, after that
    (0x15, 1, 0, _ACCEPTED),
    (0x15, 0, 1, _TURNED_AWAY),
    (0x06, 0, 0, 80),
    (0x06, 0, 0, 0),
]
_FILTER = array.array("B", b"".join(struct.pack("HBBI", *step) for step in _STEPS))


class ClosedPorts:
    def __init__(self, raw: socket.socket, dialer: Dialer, is_ours: Callable[[int], bool]) -> None:
        """`is_ours` tells the ports on which the proxy itself listens for this job."""
        self._raw, self._dialer, self._is_ours = raw, dialer, is_ours
        self._missed: set[int] = set()
        self._served: set[int] = set()
        program = struct.pack("HP", len(_STEPS), _FILTER.buffer_info()[0])
        with suppress(OSError):  # The job's network must not depend on this.
            raw.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, program)
            asyncio.get_running_loop().add_reader(raw, self._hear)

    def _hear(self) -> None:
        with suppress(OSError, struct.error):
            packet = self._raw.recv(80)
            port, sequence, flags = struct.unpack_from("!H2xI5xB", packet, (packet[0] & 0xF) * 4)
            if self._is_ours(port) or port in self._served:
                return
            if flags == _ACCEPTED:
                self._served.add(port)
                if port in self._missed:  # it was only waiting for a server of its own
                    self._dialer.withdraw_refusal(Host("127.0.0.1", port))
            elif flags == _TURNED_AWAY and sequence == 0 and port in _open_ports(int(time.monotonic())):
                self._missed.add(port)
                self._dialer.record_refusal(Host("127.0.0.1", port))


@lru_cache(maxsize=1)
def _open_ports(second: int) -> set[int]:
    """This machine's. The answer stands for a second, since the kernel is slow to list them."""
    rows = [line.split() for table in Path("/proc/net").glob("tcp*") for line in table.read_text().splitlines()[1:]]
    return {int(row[1].rpartition(":")[2], 16) for row in rows if row[3] == _LISTENING}
