"""Confined shell commands that are not executions: a check, a worktree's setup, a schedule's condition."""

import asyncio
import shutil
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from viva_supervisor import OUTPUT, Ending, Process, Supervisor
from vivad.agents.stream import Stream
from vivad.model.moments import format_duration
from vivad.sandbox.spec import SandboxSpec
from vivad.store.store import Store
from vivad.system.background import Background
from vivad.system.component import component

OUTPUT_LIMIT = 256 * 2**20


class ShellResult(Struct):
    passed: bool
    exit_code: int | None
    output: Path
    tail: str  # the last lines of its output, redacted


@component
class ShellSteps:
    store: Store
    background: Background
    supervisor: Supervisor

    async def run(
        self,
        folder: Path,
        command: str,
        spec: SandboxSpec,
        timeout: float,
        started: Callable[[Process], object] = id,
        once: bool = False,
    ) -> ShellResult:
        """Run `command` in a folder of its own, or take up the one that an earlier daemon left there.

        One that was cut off, as by a reboot, is run again unless `once`.
        """
        if folder.exists() and (process := self.supervisor.adopt(folder, None)):
            started(process)
            ending, late = await self._end_of(process, timeout)
            if ending.exit_code is not None or late or once:
                return self._chore(folder, ending, late and timeout)
        await asyncio.to_thread(shutil.rmtree, folder, True)
        folder.mkdir(parents=True)
        process = self.supervisor.launch(spec.job(folder, ["/bin/sh", "-c", command], None, OUTPUT_LIMIT))
        started(process)
        ending, late = await self._end_of(process, timeout)
        return self._chore(folder, ending, late and timeout)

    async def _end_of(self, process: Process, timeout: float) -> tuple[Ending, bool]:
        try:
            return await asyncio.wait_for(process.wait(), timeout), False
        except TimeoutError:
            await process.stop(2)
            return await process.wait(), True
        except asyncio.CancelledError:
            if not self.background.stopping.is_set():  # It outlives the daemon, but not the work that it was for.
                self.background.spawn(process.stop(2))
            raise

    def _chore(self, folder: Path, ending: Ending, ended_after: float) -> ShellResult:
        tail = Stream(None, folder / OUTPUT, None, self.store.secrets).conclude(None).summary or ""
        if ended_after:
            tail = f"{tail}\n(ended after {format_duration(ended_after)})".strip()
        elif ending.exit_code is None:
            tail = f"{tail}\n(cut off with no result, as by a reboot)".strip()
        passed = ending.exit_code == 0 and not ended_after and not ending.overflowed
        return ShellResult(passed, ending.exit_code, folder / OUTPUT, tail)
