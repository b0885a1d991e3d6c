"""The proxy's life. All that it knows is in its folder, so one that starts afresh takes up every job."""

import asyncio
import logging
import os
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec

from viva_proxy.job import FencedJob, is_launched, remove_files
from viva_proxy.policy import BELL, NAMESPACE, POLICY
from viva_proxy.registries import Registries

_TICK = 1.0
_LINGER = 60.0  # seconds without a job, while its daemon lives; and how long a launcher may take to come
_log = logging.getLogger(__name__)


class Service:
    def __init__(self, folder: Path, daemon: int) -> None:
        self._folder, self._daemon = folder, daemon
        self._jobs: dict[str, FencedJob] = {}
        self._registries = Registries()
        self._needed_at = time.monotonic()
        self._emptied = asyncio.Event()

    async def serve(self) -> None:
        bell = os.open(self._folder / BELL, os.O_RDWR | os.O_NONBLOCK)
        asyncio.get_running_loop().add_reader(bell, self._answer, bell)
        while self._is_needed():
            await asyncio.sleep(_TICK)
            if self._jobs and sys.platform == "linux":  # which tells of every end
                self._emptied.clear()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._emptied.wait(), _LINGER)

    def _answer(self, bell: int) -> None:
        self._needed_at = time.monotonic()
        # All that a pipe holds, and each line was written whole.
        for name in os.read(bell, 1 << 20).decode().split():
            self._take_up(name)

    def _take_up(self, name: str) -> None:
        try:
            if name in self._jobs:
                self._jobs[name].reread()
                return
            job = FencedJob(f"{self._folder}/{name}", self._registries, partial(self._forget, name))
        except FileNotFoundError:  # it has ended
            return
        except (OSError, msgspec.DecodeError) as error:
            _log.warning("job %s cannot be served: %s", name, error)
            return
        self._jobs[name] = job
        job.hear()

    def _forget(self, name: str) -> None:
        del self._jobs[name]
        self._needed_at = time.monotonic()
        if not self._jobs:
            self._emptied.set()

    def _is_needed(self) -> bool:
        for job in list(self._jobs.values()):  # macOS gives no event for the end of a named pipe
            job.hear()
        try:
            names = {name.removesuffix(POLICY) for name in os.listdir(self._folder) if name.endswith(POLICY)}
        except FileNotFoundError:
            return bool(self._jobs)
        for name in names - self._jobs.keys():
            self._look_at(name)
        return bool(self._jobs) or (
            time.monotonic() - self._needed_at < _LINGER and (bool(names) or self._has_daemon())
        )

    def _look_at(self, name: str) -> None:
        stem = f"{self._folder}/{name}"
        with suppress(FileNotFoundError):
            if is_launched(stem):
                self._take_up(name)
            elif (
                os.path.exists(stem + NAMESPACE) or time.time() - os.stat(stem + POLICY).st_mtime > _LINGER - 2 * _TICK
            ):
                remove_files(stem)

    def _has_daemon(self) -> bool:
        try:
            os.kill(self._daemon, 0)
        except OSError:
            return False
        return True
