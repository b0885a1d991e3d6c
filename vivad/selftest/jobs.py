"""The jobs of a self-test. They are confined and launched as any run is, and leave no record."""

import json
import shlex
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from viva_supervisor import OUTPUT, Job, Process, Rule, Supervisor
from vivad.model.options import RunOptions
from vivad.model.work import Checkout, WorkLocation
from vivad.sandbox.spec import Sandboxes
from vivad.selftest import inside
from vivad.system.component import component

_OUTPUT_LIMIT = 1 << 16


class Failed(Exception):
    """What a probe saw, in place of what it should have."""


def calling(function: str, argument: object) -> str:
    """The shell command for a function of `inside.py`."""
    return shlex.join([sys.executable, "-BP", inside.__file__, function, json.dumps(argument)])


@component
class ProbeJobs:
    supervisor: Supervisor
    sandboxes: Sandboxes

    async def job(
        self,
        folder: Path,
        command: str,
        *,
        sandboxed: bool = True,
        checkout: Checkout | None = None,
        hosts: Sequence[str] = (),
        rules: Sequence[Rule] = (),
    ) -> Job:
        """Without a checkout it works in `folder`/work."""
        for name in ("work", "files"):
            (folder / name).mkdir(parents=True, exist_ok=True)
        location = WorkLocation("scratch", str(folder / "work"), None, "write")
        if checkout and checkout.worktree:
            location = WorkLocation("worktree", checkout.worktree, checkout.branch, "write")
        spec = await self.sandboxes.spec_for(
            location,
            [checkout] if checkout else [],
            RunOptions(network="listed" if hosts else None, allow_host=list(hosts)),
            files=folder / "files",
            sandboxed=sandboxed,
            extra_rules=rules,
            #: $VIVA_SELF_TEST: Marks the probes of `doctor --self-test`.
            variables={"VIVA_SELF_TEST": "1"},
            cache=folder / "work",
        )
        return spec.job(folder, ["/bin/sh", "-c", command], None, _OUTPUT_LIMIT)

    @asynccontextmanager
    async def running(self, job: Job) -> AsyncIterator[Process]:
        process = self.supervisor.launch(job)
        try:
            yield process
        finally:
            await process.stop(0)

    async def last_line(self, job: Job) -> str:
        """Of a job that must succeed."""
        async with self.running(job) as process:
            ending = await process.wait()
        lines = (job.folder / OUTPUT).read_text("utf-8", "replace").strip().splitlines() or [""]
        if ending.exit_code != 0:
            raise Failed(f"The job exited with {ending.exit_code}: {' '.join(lines[-3:])}")
        return lines[-1]
