"""circus, without its Arbiter, which polls and reaps children that are not its own."""

import asyncio
import os
import signal
import subprocess
import time
from contextlib import ExitStack

from circus.process import DEAD_OR_ZOMBIE, RUNNING, Process
from circus.watcher import Watcher

from viva_supervisor.job import Job
from viva_supervisor.launcher import launcher_argv, launcher_cwd


class _Launcher(Process):  # type: ignore[misc]
    def spawn(self) -> None:
        """circus's own would expand `$(circus.env.x)` in arguments, and hold pipes that break with the daemon."""
        self.started = time.time()
        try:
            self._worker = _spawn(self.watcher.job)
        except (OSError, ValueError) as error:
            self.watcher.failure = error  # circus only logs it
            raise

    @property
    def status(self) -> int:
        return int(RUNNING if self.is_alive() else DEAD_OR_ZOMBIE)


class JobWatcher(Watcher):  # type: ignore[misc]
    """Spawns one job's launcher, once, as the leader of a new session, and reaps it."""

    _process_class = _Launcher

    def __init__(self, job: Job) -> None:
        # The environment is kept from circus, which would add a job's PYTHONPATH to the daemon's own.
        loop = asyncio.get_running_loop()
        super().__init__(job.folder.name, "launcher", working_dir=job.cwd, respawn=False, max_retry=1, loop=loop)
        self.job = job
        self.failure: Exception = OSError("circus did not start the launcher")

    def launch(self) -> int:
        self._status = "active"
        if not self.spawn_process():
            raise self.failure
        return int(next(iter(self.processes)))

    def notify_event(self, topic: str, msg: object) -> None:
        """With no Arbiter, nobody listens."""

    def abort(self) -> None:
        """End a launcher that cannot be watched. Until it is reaped, its pid is no other's."""
        for pid in self.processes:
            os.killpg(pid, signal.SIGKILL)
        self.reap_processes()


def _spawn(job: Job) -> subprocess.Popen[bytes]:
    with ExitStack() as opened:
        stdin = opened.enter_context(open(job.stdin or os.devnull, "rb", buffering=0))
        reading, writing = os.pipe()
        opened.callback(os.close, reading)
        opened.callback(os.close, writing)
        # A shell can name only low descriptors, so the pipe's reading end travels in the place of stderr.
        return subprocess.Popen(
            launcher_argv(job),
            stdin=stdin,
            stdout=writing,
            stderr=reading,
            cwd=launcher_cwd(job),
            env=job.env,
            start_new_session=True,
        )
