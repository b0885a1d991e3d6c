"""The sandbox of this system, and whether it works."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

from viva_supervisor.job import Job

if sys.platform == "darwin":
    from viva_supervisor.seatbelt import command as confined
    from viva_supervisor.seatbelt import program, remedy
else:
    from viva_supervisor.bubblewrap import command as confined
    from viva_supervisor.bubblewrap import program, remedy

__all__ = ["confined", "sandbox_name", "sandbox_problem"]

_proven: tuple[int, int] | None = None  # the program that last worked


def sandbox_name() -> str:
    return "seatbelt" if sys.platform == "darwin" else "bubblewrap"


async def sandbox_problem() -> tuple[str, str] | None:
    """Why no job can be confined here, and the remedy. Only success is remembered, until the program changes."""
    global _proven
    try:
        status = os.stat(program())
    except OSError as error:
        return str(error), remedy(str(error))
    version = status.st_ino, status.st_ctime_ns
    if version != _proven and (cause := await asyncio.to_thread(_try_sandbox)):
        return cause, remedy(cause)
    _proven = version
    return None


def _try_sandbox() -> str | None:
    job = Job(Path("/"), ["/bin/sh", "-c", ":"], {}, Path("/"), None, [], 0)
    try:
        argv = confined(job, [], "/tmp", interactive=False)
        trial = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=30, check=False)
    except subprocess.TimeoutExpired:
        return f"{sandbox_name()} did not start within 30 s"
    except OSError as error:
        return str(error)
    if trial.returncode:
        return trial.stderr.decode(errors="replace").strip() or f"{sandbox_name()} exited with {trial.returncode}"
    return None
