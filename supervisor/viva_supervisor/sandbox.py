"""The sandbox of a platform, and whether it works."""

import asyncio
import os
import subprocess
from pathlib import Path

from viva_supervisor import bubblewrap, seatbelt
from viva_supervisor.job import Fence, Job
from viva_supervisor.platform import NATIVE, Platform
from viva_supervisor.rules import Rule

_proven: object = None  # the program and the profile that last worked


def confined(job: Job, rules: list[Rule], temporary: str, interactive: bool) -> list[str]:
    return (seatbelt.command if job.platform.macos else bubblewrap.command)(job, rules, temporary, interactive)


async def sandbox_problem(
    platform: Platform = NATIVE, small_profile: bool = False, fenced: bool = True
) -> tuple[str, str] | None:
    """Why no job can be confined here, and the remedy. Only success is remembered, until the program changes."""
    global _proven
    try:
        status = os.stat(platform.sandbox_exec if platform.macos else bubblewrap.program())
        tried = status.st_ino, status.st_ctime_ns, small_profile, fenced
        if tried == _proven or not (cause := await asyncio.to_thread(_try_sandbox, platform, small_profile, fenced)):
            _proven = tried
            return None
    except subprocess.TimeoutExpired:
        cause = f"{platform.sandbox} did not start within 30 s"
    except OSError as error:
        cause = str(error)
    return cause, seatbelt.remedy(cause, small_profile) if platform.macos else bubblewrap.remedy(cause)


def _try_sandbox(platform: Platform, small: bool, fenced: bool) -> str | None:
    """Under Seatbelt, with each kind of line that a run's profile has."""
    root = Path("/")
    fence = Fence(root, b"", [1]) if platform.macos and fenced else None
    rules = [Rule(Path("/Users"), "hide"), Rule(Path("/Users/viva/trial"), "write")] if platform.macos else []
    job = Job(root, ["/bin/sh", "-c", ":"], {}, root, None, [], 0, fence=fence, platform=platform, small_profile=small)
    argv = confined(job, rules, "/tmp", interactive=False)
    if not (trial := _run(argv)).returncode:
        return None
    said = trial.stderr.decode(errors="replace").strip() or f"{platform.sandbox} exited with {trial.returncode}"
    if platform.macos and trial.returncode == os.EX_DATAERR:  # sandbox-exec could not compile the profile
        line = seatbelt.rejected_line(argv, lambda part: _run(part).returncode == os.EX_DATAERR)
        return f"{line}: {said.splitlines()[0]}"
    return said


def _run(argv: list[str]) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, cwd="/", timeout=30, check=False)
