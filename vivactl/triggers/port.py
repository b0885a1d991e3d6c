"""The port passes from one daemon's process to the next one's, open, so that no request finds it shut."""

import asyncio
import socket
from contextlib import suppress
from pathlib import Path

from vivactl.http import listen
from vivad.protocol.address import short_path

_TO_PASS = 10  # seconds


class Port:
    """`door` is the socket at which its holder gives it to whoever comes."""

    def __init__(self, number: int, door: Path) -> None:
        self._last = socket.socket(socket.AF_UNIX)
        self._next: socket.socket | None = None
        with short_path(str(door)) as path:
            self.socket = self._inherited(path, number) or listen(number)
            door.unlink(missing_ok=True)
            self._door = socket.create_server(path, family=socket.AF_UNIX)
        self._door.setblocking(False)

    async def last_holders_end(self) -> None:
        with self._last, suppress(OSError):
            self._last.setblocking(False)
            await asyncio.get_running_loop().sock_recv(self._last, 1)

    async def pass_on(self) -> None:
        """Returns once the next process has it. New connections are that one's from then on."""
        loop = asyncio.get_running_loop()
        while True:
            self._next, _ = await loop.sock_accept(self._door)  # It stays open until this process ends.
            with suppress(OSError):
                socket.send_fds(self._next, [b"."], [self.socket.fileno()])
                loop.remove_reader(self.socket)
                self._door.close()
                return

    def _inherited(self, door: str, number: int) -> socket.socket | None:
        self._last.settimeout(_TO_PASS)
        with suppress(OSError):
            self._last.connect(door)
            for descriptor in socket.recv_fds(self._last, 1, 1)[1]:
                held = socket.socket(fileno=descriptor)
                if held.getsockname()[1] == number:
                    return held
                held.close()
        return None
