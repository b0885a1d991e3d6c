"""Confined shell commands that are not executions: a check, a worktree's setup, a schedule's condition."""

import asyncio
import shutil
import time
from pathlib import Path

from viva_proxy.policy import REFUSED, recorded
from viva_supervisor import OUTPUT, Supervisor
from vivad.agents.stream import Stream
from vivad.model.check import Conclusion
from vivad.model.moments import format_duration
from vivad.runner.memory import MemoryWatch
from vivad.runner.runner import Process
from vivad.runner.runner import ShellResult as ShellResult
from vivad.sandbox.spec import SandboxSpec
from vivad.store.store import Store
from vivad.system.background import Background
from vivad.system.component import component

OUTPUT_LIMIT = 256 * 2**20


@component
class ShellSteps:
    store: Store
    background: Background
    supervisor: Supervisor
    memory_watch: MemoryWatch

    async def run(self, folder: Path, command: str, spec: SandboxSpec, timeout: float) -> ShellResult:
        """Run `command` in a folder of its own, or take up the one that an earlier daemon left there.

        One that was cut off, as by a reboot, is run again.
        """
        if process := self.recover(folder):
            ran = await self.see_out(process, folder, timeout, timeout)
            if ran.conclusion != "lost":
                return ran
        return await self.see_out(await self.start(folder, command, spec), folder, timeout, timeout)

    def recover(self, folder: Path) -> Process | None:
        return self.supervisor.adopt(folder, None) if folder.exists() else None

    async def start(self, folder: Path, command: str, spec: SandboxSpec) -> Process:
        await asyncio.to_thread(shutil.rmtree, folder, True)
        folder.mkdir(parents=True)
        return self.supervisor.launch(spec.job(folder, ["/bin/sh", "-c", command], None, OUTPUT_LIMIT))

    async def see_out(
        self, process: Process, folder: Path, timeout: float, left: float, memory: str | None = None
    ) -> ShellResult:
        """`left` seconds of its `timeout` remain. That is below zero if they ran out while no daemon was watching."""
        due = time.time() + left
        usage = self.memory_watch.watch(process, folder, memory, lambda _: self.background.spawn(process.stop(0)))
        try:
            ending = await asyncio.wait_for(process.wait(), left if process.alive else None)
            late = left < 0 and (ending.at or 0) > due
        except TimeoutError:
            await process.stop(2)
            ending, late = await process.wait(), True
        except asyncio.CancelledError:
            if not self.background.stopping.is_set():  # It outlives the daemon, but not the work that it was for.
                self.background.spawn(process.stop(2))
            raise
        tail = Stream(None, folder / OUTPUT, None, self.store.secrets).conclude(None).summary or ""
        conclusion: Conclusion = "failed" if ending.exit_code or ending.overflowed else "passed"
        if cause := usage.finish():
            conclusion, tail = "failed", f"{tail}\n({cause})".strip()
        elif late:
            conclusion, tail = "timed_out", f"{tail}\n(ended after {format_duration(timeout)})".strip()
        elif ending.exit_code is None:
            conclusion, tail = "lost", f"{tail}\n(cut off with no result, as by a reboot)".strip()
        if (refused := recorded(folder, REFUSED)) and conclusion != "passed":
            tail = f"{tail}\n(Viva refused it {', '.join(refused[:10])})".strip()
        return ShellResult(conclusion, ending.exit_code, folder / OUTPUT, tail, refused)
