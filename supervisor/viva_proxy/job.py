"""One fenced job, from its launcher's first word to its end."""

import asyncio
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from viva_proxy.dialing import Dialer
from viva_proxy.listeners import Listeners
from viva_proxy.namespace import open_namespace
from viva_proxy.policy import FROM_JOB, NAMESPACE, POLICY, TO_JOB, Policy
from viva_proxy.registries import Registries

_log = logging.getLogger(__name__)


class _Sandbox(msgspec.Struct, rename="kebab"):
    """What bubblewrap writes to --info-fd."""

    child_pid: int
    net_namespace: int


class FencedJob:
    """Its launcher holds the pipe from it open for as long as it lives, and waits for a line on the pipe to it."""

    def __init__(self, stem: str, registries: Registries, on_end: Callable[[], object]) -> None:
        self._stem, self._on_end = stem, on_end
        self._dialer = Dialer(self._policy(), registries, Path(stem).parent)
        self._pipe = os.open(stem + FROM_JOB, os.O_RDONLY | os.O_NONBLOCK)
        self._listeners: Listeners | None = None
        self._told = b""
        with suppress(FileNotFoundError):  # an earlier proxy has had it
            self._told = Path(stem + NAMESPACE).read_bytes()
        asyncio.get_running_loop().add_reader(self._pipe, self.hear)

    def hear(self) -> None:
        """It may be called at any time."""
        try:
            while data := os.read(self._pipe, 4096):
                if self._listeners or self._dialer.policy.password:
                    return
                self._told += data
        except BlockingIOError:
            if not self._listeners and (self._dialer.policy.password or b"}" in self._told):
                self._admit()
        else:
            asyncio.get_running_loop().remove_reader(self._pipe)
            os.close(self._pipe)
            if self._listeners:
                self._listeners.close()
            remove_files(self._stem)
            self._on_end()

    def reread(self) -> None:
        self._dialer.policy = self._policy()
        if self._listeners:
            self._listeners.open()

    def _policy(self) -> Policy:
        with open(self._stem + POLICY, "rb", buffering=0) as file:
            return msgspec.json.decode(file.read(), type=Policy)

    def _admit(self) -> None:
        """A job whose sockets cannot be made starts all the same, and reaches nothing."""
        try:
            namespace = None
            if not self._dialer.policy.password:
                with suppress(OSError), open(self._stem + NAMESPACE, "xb", buffering=0) as file:
                    file.write(self._told)
                sandbox = msgspec.json.decode(self._told, type=_Sandbox)
                namespace = open_namespace(sandbox.child_pid, sandbox.net_namespace)
            self._listeners = Listeners(self._dialer, namespace)
            self._listeners.open()
        except (OSError, msgspec.DecodeError) as error:
            self._told = b""
            _log.warning("%s has no network: %s", self._dialer.policy.folder, error)
        with suppress(OSError), open(os.open(self._stem + TO_JOB, os.O_WRONLY | os.O_NONBLOCK), "wb", 0) as pipe:
            pipe.write(b"\n")


def is_launched(stem: str) -> bool:
    """Whether a launcher holds the job's pipes."""
    try:
        os.close(os.open(stem + TO_JOB, os.O_WRONLY | os.O_NONBLOCK))
    except OSError:
        return False
    return True


def remove_files(stem: str) -> None:
    for suffix in (FROM_JOB, TO_JOB, NAMESPACE, POLICY):
        with suppress(FileNotFoundError):
            os.unlink(stem + suffix)
