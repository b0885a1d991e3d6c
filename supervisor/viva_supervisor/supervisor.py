"""Launching jobs, and taking over those that something else launched."""

import asyncio
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from viva_supervisor.arguments import arguments_of
from viva_supervisor.census import Census
from viva_supervisor.claim import CLAIM, Claim, settle_claim
from viva_supervisor.job import Identity, Job
from viva_supervisor.launcher import ENVIRONMENT, exports
from viva_supervisor.process import Process
from viva_supervisor.system import Events, boot_id, sight
from viva_supervisor.temporary import remove_temporary_now
from viva_supervisor.watcher import JobWatcher


class Supervisor:
    """Its methods are called on the running loop. Jobs outlive it."""

    def __init__(self) -> None:
        self._events = Events()
        self._census = Census()

    def launch(self, job: Job) -> Process:
        """Raises OSError, or ValueError for a NUL in an argument, if the launcher could not be started."""
        watcher, pid = JobWatcher(), None
        try:
            pid = watcher.launch(job)
            seen = sight(pid)
            identity = Identity(pid, seen.start if seen else "", boot_id())
            return Process(job.folder, identity, self._events, self._census, watcher)
        except (OSError, ValueError):
            watcher.abort()
            if not (job.folder / CLAIM).exists():
                with suppress(OSError):
                    remove_temporary_now(job.folder)
            elif pid:  # It could not be watched, but may have begun, so it must not pass for one that never started.
                return Process(job.folder, Identity(pid, "", boot_id()), self._events, self._census)
            raise

    def adopt(self, folder: Path, identity: Identity | None) -> Process | None:
        """Take over a job, perhaps one that has ended. None: it has not started in this boot, and now never will."""
        if identity is None:
            claim = settle_claim(folder)
            if claim is None:
                remove_temporary_now(folder)
                return None
            identity = _identify(folder, claim)
        return Process(folder, identity, self._events, self._census)

    async def await_claim(self, folder: Path, timeout: float, env: Mapping[str, str]) -> Process | None:
        """Adopt an interactive launcher, and hand it the job's environment through a named pipe.

        None: it did not come in time, and now never will.
        """
        loop = asyncio.get_running_loop()
        deadline = loop.time() + timeout
        while (pipe := _open_if_read(folder / ENVIRONMENT)) is None and loop.time() < deadline:
            await asyncio.sleep(0.01)
        process = self.adopt(folder, None)
        if pipe is not None:
            await asyncio.to_thread(_hand_over, pipe, exports(env))
        elif process:
            await process.stop(0)
        return process


def _identify(folder: Path, claim: Claim) -> Identity:
    """A claim has only a pid. That is still the launcher's if its arguments name the job's folder."""
    seen = sight(claim.pid)
    try:
        arguments = arguments_of(claim.pid)
        genuine = arguments[3] == "viva-run" and os.path.samefile(arguments[4], folder)
    except (IndexError, FileNotFoundError):
        genuine = False
    return Identity(claim.pid, seen.start if seen and genuine else "", claim.boot)


def _open_if_read(pipe: Path) -> int | None:
    try:
        return os.open(pipe, os.O_WRONLY | os.O_NONBLOCK)
    except OSError:
        return None


def _hand_over(pipe: int, text: bytes) -> None:
    os.set_blocking(pipe, True)
    with suppress(BrokenPipeError), open(pipe, "wb") as file:  # the launcher then ends by itself
        file.write(text)
