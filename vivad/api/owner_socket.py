"""The owner's socket, which must tell the pid of each sender."""

import socket
from collections.abc import Awaitable, Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import count
from pathlib import Path

import zmq

from viva_supervisor.platform import Platform
from vivad.api.listener import Listener
from vivad.api.run_socket import RunSocket

Answer = Callable[[int | None, zmq.Frame], Awaitable[bytes]]
_AT_ONCE = 1024


def open_owner_socket(
    context: "zmq.Context[zmq.Socket[bytes]]", path: Path, platform: Platform, answer: Answer
) -> Listener | RunSocket:
    if platform.macos:
        return _Accepting(context, path, platform, answer)
    listener = Listener(context, path, lambda frame: answer(_sender(frame), frame))
    listener.capacity = _AT_ONCE
    return listener


def _sender(frame: zmq.Frame) -> int | None:
    try:
        return int(str(frame.get("Peer-Address")).rpartition(":")[2])  # uid:gid:pid
    except (ValueError, zmq.ZMQError):
        return None


class _Accepting(RunSocket):
    """On macOS ZeroMQ tells nothing of a peer: it gives up when Apple's getnameinfo refuses a unix socket.

    So each connection is accepted here, and passed on to a listener of its own, which knows the pid.
    """

    connections = _AT_ONCE

    def __init__(
        self, context: "zmq.Context[zmq.Socket[bytes]]", path: Path, platform: Platform, answer: Answer
    ) -> None:
        self._context, self._platform, self._answer = context, platform, answer
        self._numbers = count()
        self._doors: set[Listener] = set()
        super().__init__(path, path.with_suffix(".0"), partial(Listener, context, answer=partial(answer, None)))

    def close(self) -> None:
        super().close()
        for door in self._doors:
            door.close()

    @contextmanager
    def _door(self, caller: socket.socket, inner: socket.socket) -> Iterator[None]:
        path, pid = self._path.with_suffix(f".{next(self._numbers) % 1000}"), self._platform.peer_pid(caller)
        with closing(Listener(self._context, path, partial(self._answer, pid))) as door:
            self._doors.add(door)
            try:
                self._connect(inner, path)
                path.unlink()  # so that nobody else can speak under this pid
                yield
            finally:
                self._doors.discard(door)
