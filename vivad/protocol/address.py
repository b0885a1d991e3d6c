"""The limits of the socket. `vivactl status` imports this, so it stays clear of slow imports such as pathlib."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

PROTOCOL = 1
MESSAGE_LIMIT = 16 * 2**20
SOCKET_PATH_LIMIT = 103  # sun_path holds 104 bytes on macOS and 108 on Linux


@contextmanager
def short_path(socket: str) -> Iterator[str]:
    """A path to bind or connect to, however long the socket's own: a long one goes through a private symlink."""
    if len(os.fsencode(socket)) <= SOCKET_PATH_LIMIT:
        yield socket
        return
    from tempfile import TemporaryDirectory, gettempdir

    folder, name = os.path.split(socket)
    fits = len(os.fsencode(f"{gettempdir()}/viva12345678/d/{name}")) <= SOCKET_PATH_LIMIT
    with TemporaryDirectory(prefix="viva", dir=None if fits else "/tmp") as short:  # Seatbelt closes /tmp to a run
        os.symlink(folder, f"{short}/d")
        yield f"{short}/d/{name}"
