"""Keeps the proxy running while a job needs it, and tells it of hosts that are allowed meanwhile."""

import asyncio
import fcntl
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO

import msgspec
import structlog
from msgspec.structs import replace

from viva_proxy.hosts import Host
from viva_proxy.policy import BELL, FORBIDDEN_PORTS, FORMAT, POLICY, Policy
from vivad.model.home import Home
from vivad.system.component import component
from vivad.system.environment import allowed
from vivad.system.private import replace_privately

# This shell brings the proxy back, with or without a daemon. It holds the bell and the lock for as long as it lives.
_RESTART = (
    'n=0; while [ -p "$1" ] && [ $((n += 1)) -le 300 ] && ! (shift; exec "$@"); do /bin/sleep 0.2 || sleep 1; done'
)
_LOCK = "lock"
_RETRY = 1.0  # seconds


@component
class ProxyProcess:
    home: Home
    environ: dict[str, str]

    def __post_init__(self) -> None:
        self.folder = self.home.proxy / FORMAT
        self._shell: subprocess.Popen[bytes] | None = None
        self._watched = False
        self.on_allow: list[Callable[[str, list[Host]], None]] = []

    def require(self) -> None:
        """Before a fenced launch. It does not wait: the launcher does."""
        if not self._ring(b""):
            self._start()
        if not self._watched:
            lock = open(self.folder / _LOCK, "ab")  # noqa: SIM115
            threading.Thread(target=self._await_end, args=(lock, asyncio.get_running_loop()), daemon=True).start()
            self._watched = True

    def forbid(self, ports: list[int]) -> None:
        """To every job, live ones too, in place of those forbidden before."""
        self.folder.mkdir(parents=True, exist_ok=True)
        replace_privately(self.folder / FORBIDDEN_PORTS, "".join(f"{port}\n" for port in ports).encode())

    def watch(self) -> None:
        """For when the shell is killed too, or the proxy ends just as a job comes."""
        self._watched = False
        if self._shell:
            self._shell.poll()
        try:
            if self._policies():
                self.require()
        except OSError as error:
            structlog.get_logger().warning("proxy.not_started", error=str(error))
            asyncio.get_running_loop().call_later(_RETRY, self.watch)

    def allow(self, subject: str, hosts: list[Host]) -> None:
        """In every live job that works for `subject`."""
        for told in self.on_allow if hosts else ():
            told(subject, hosts)
        for path in self._policies():
            with suppress(FileNotFoundError, msgspec.DecodeError):
                policy = msgspec.json.decode(path.read_bytes(), type=Policy)
                if subject in policy.subjects:
                    named = list(dict.fromkeys([*policy.named, *hosts]))
                    replace_privately(path, msgspec.json.encode(replace(policy, named=named)))
                    self._ring(f"{path.stem}\n".encode())

    def _await_end(self, lock: IO[bytes], loop: asyncio.AbstractEventLoop) -> None:
        with lock:
            fcntl.flock(lock, fcntl.LOCK_SH)
        with suppress(RuntimeError):  # the daemon has ended
            loop.call_soon_threadsafe(loop.call_later, _RETRY, self.watch)

    def _policies(self) -> list[Path]:
        return list(self.folder.glob(f"*{POLICY}"))

    def _ring(self, line: bytes) -> bool:
        """False if nobody is there."""
        try:
            bell = os.open(self.folder / BELL, os.O_WRONLY | os.O_NONBLOCK)
        except OSError:
            return False
        with suppress(OSError), open(bell, "wb", buffering=0) as pipe:
            pipe.write(line)
        return True

    def _start(self) -> None:
        bell = self.folder / BELL
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        if not bell.is_fifo():
            bell.unlink(missing_ok=True)
            os.mkfifo(bell, 0o600)
        command = [sys.executable, "-EP", "-m", "viva_proxy", str(self.folder), str(os.getpid())]
        with (
            open(bell, "r+b", buffering=0) as held,
            open(self.folder / _LOCK, "ab") as lock,
            open(self.home.log.with_name("proxy.log"), "ab") as log,
        ):
            with suppress(BlockingIOError):  # the last one is just going, and `watch` follows that
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._shell = subprocess.Popen(
                ["/bin/sh", "-c", _RESTART, "viva-proxy", str(bell), *command],
                stdin=held,
                stdout=lock,
                stderr=log,
                cwd="/",
                env={"PATH": os.defpath} | allowed(self.environ),
                start_new_session=True,
            )
