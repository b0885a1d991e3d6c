"""circus: one Watcher for each job, launched or adopted. No Arbiter, which polls and reaps others' children."""

import asyncio
import os
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack
from signal import SIGKILL, SIGTERM

from circus.process import DEAD_OR_ZOMBIE, Process
from circus.watcher import Watcher

from viva_supervisor.job import Job
from viva_supervisor.launcher import launcher_argv, launcher_cwd


class _Group(Process):  # type: ignore[misc]
    """A launcher and all below it. circus would find them by parentage, which loses every orphan."""

    pid = 0
    status = DEAD_OR_ZOMBIE  # circus asks only after it has reaped, when the pid may be another's
    is_alive: Callable[[], bool]
    send_signal: Callable[[int], None]

    def spawn(self) -> None:
        """circus's own would expand `$(circus.env.x)` in arguments, and copy the daemon's memory for each launch."""
        try:
            self._worker = _spawn(self.watcher.job)
        except (OSError, ValueError) as error:
            self.watcher.failure = error  # circus only logs it
            raise
        self.pid, self.started = self._worker.pid, time.time()

    def children(self, recursive: bool = False) -> list[int]:
        return []  # `send_signal` reaches them

    def stop(self) -> None:
        """circus's own sends a last TERM, which would end the launcher before it has recorded the exit code."""
        if self._worker and self.pid not in self.watcher.processes:
            self._worker.returncode = 0  # circus has reaped it, so `subprocess` must not wait for that pid again


class JobWatcher(Watcher):  # type: ignore[misc]
    _process_class = _Group
    processes: dict[int, _Group]

    def __init__(self) -> None:
        # The environment is kept from circus, which would add a job's PYTHONPATH to the daemon's own.
        super().__init__("job", "launcher", working_dir="/", max_retry=1, loop=asyncio.get_running_loop())
        self._status = "active"
        self.failure: Exception = OSError("circus did not start the launcher")

    def launch(self, job: Job) -> int:
        """As the leader of a new session."""
        self.job = job
        if not self.spawn_process():
            raise self.failure
        return next(iter(self.processes))

    def follow(self, pid: int, is_alive: Callable[[], bool], send_signal: Callable[[int], None]) -> None:
        """Take charge of the launcher, which may be one that an earlier daemon or a terminal started."""
        group = self.processes.get(pid) or _Group(self.name, 1, self.cmd, working_dir="/", spawn=False)
        group.pid, group.is_alive, group.send_signal = pid, is_alive, send_signal
        self.processes[pid] = group

    def end(self, grace: float) -> None:
        """TERM, and KILL after `grace` seconds. It goes on by itself."""
        for group in self.processes.values():
            group.stopping = False  # or circus would ignore a second stop, which may be the more urgent
            self.kill_process(group, SIGTERM if grace > 0 else SIGKILL, grace)

    def release(self) -> None:
        """Once the launcher has ended. An adopted one is its own parent's to reap."""
        self.processes = {pid: group for pid, group in self.processes.items() if group._worker}
        self.reap_processes()

    def abort(self) -> None:
        """End a launcher that cannot be watched. Until it is reaped, its pid is no other's."""
        for pid in self.processes:
            os.killpg(pid, SIGKILL)
        self.release()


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
