"""Whether a worker is installed, and in which version."""

import asyncio
import os
import re
import shutil
import signal
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from vivad.agents.catalog.records import Worker
from vivad.model.errors import VivaError
from vivad.model.language import english
from vivad.system.environment import allowed

TIMEOUT_SECONDS = 30
_VERSION = re.compile(r"\d+(\.\d+)+[\w.+-]*")


class Probe(Struct, frozen=True):
    path: Path | None
    version: str | None
    problem: str | None


def locate(worker: Worker, path: str) -> Path:
    """The worker's program, looked up in `path` unless its command is a path itself."""
    command = os.path.expanduser(worker.command)
    if os.sep not in command:
        # A relative folder would be looked up from wherever the daemon happened to start.
        found = shutil.which(command, path=os.pathsep.join(filter(os.path.isabs, path.split(os.pathsep))))
        cause = english(f"is not on the daemon's PATH ({path})")
    elif os.path.isabs(command):
        found = shutil.which(command)
        cause = english("is not an executable file") if os.path.exists(command) else english("does not exist")
    else:
        found, cause = None, english("is a relative path")
    if found is None:
        raise VivaError(
            "UNAVAILABLE",
            english(f"worker {worker.name} is unavailable: its command {worker.command!r} {cause}"),
            english("Install it, or give its full path as `command` in config/workers.json in Viva's home."),
        )
    return Path(found)


async def probe(worker: Worker, environ: Mapping[str, str]) -> Probe:
    """It gets no more of the environment than a run does, and so none of the daemon's keys."""
    search = environ.get("PATH", os.defpath)
    try:
        path = locate(worker, search)
    except VivaError as error:
        return Probe(None, None, error.message)
    if worker.probe is None:
        return Probe(path, None, None)
    asked = " ".join([str(path), *worker.probe])
    try:
        code, output = await _ask([str(path), *worker.probe], allowed(environ, ["PYTHONPATH"]))
    except TimeoutError:
        return Probe(path, None, f"`{asked}` gave no answer in {TIMEOUT_SECONDS} s")
    except OSError as error:
        return Probe(path, None, f"`{asked}` could not start: {error.strerror}")
    lines = ["".join(filter(str.isprintable, line))[:200] for line in output.strip().splitlines()] or [""]
    if code:
        return Probe(path, None, f"`{asked}` exited with {code}: {lines[-1]}")
    versions = (match[0] for line in lines if "warning" not in line.lower() and (match := _VERSION.search(line)))
    return Probe(path, next(versions, lines[0] or None), None)


async def _ask(argv: list[str], env: Mapping[str, str]) -> tuple[int, str]:
    # A file, since a pipe would stay open for as long as any child of the program lives.
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        process = await asyncio.create_subprocess_exec(
            *argv, env=env, cwd="/", stdin=asyncio.subprocess.DEVNULL, stdout=output, stderr=output, process_group=0
        )
        try:
            code = await asyncio.wait_for(process.wait(), TIMEOUT_SECONDS)
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                await process.wait()
        output.seek(0)
        return code, output.read(4096)
