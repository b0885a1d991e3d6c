"""A git command that must not be cut off. It outlives the daemon, and leaves its answer in a folder."""

import asyncio
import fcntl
import os
import signal
import subprocess
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from vivad.git.config import read_config
from vivad.git.layout import read_line
from vivad.git.process import Output, environment
from vivad.model.language import english

# The shell holds the lock, as its standard input. Nothing that git leaves running, such as an ssh master, inherits it.
_SCRIPT = 'echo $$ >"$0/pid"; git "$@" </dev/null >"$0/out" 2>"$0/err"; echo $? >"$0/code"'


async def run_lasting(
    repository: Path, folder: Path, *args: str, config: Mapping[str, str] = {}, seconds: float
) -> Output:
    """Call `await_lasting` first, if an earlier daemon may have used the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("pid", "code"):
        (folder / name).unlink(missing_ok=True)
    env = environment({**(await read_config(repository)).without_hooks(), **config})
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        quiet = subprocess.DEVNULL
        command = ["/bin/sh", "-c", _SCRIPT, str(folder), *args]
        shell = subprocess.Popen(
            command, cwd=repository, env=env, stdin=lock, stdout=quiet, stderr=quiet, start_new_session=True
        )
    output = await await_lasting(folder, seconds)
    await asyncio.to_thread(shell.wait)
    return output or Output(128 + signal.SIGKILL, b"", english("it could not be started"), False)


async def await_lasting(folder: Path, seconds: float) -> Output | None:
    """The answer, once the command has ended. None if none began. A code above 128 means that it was killed."""
    if not (folder / "lock").exists():
        return None
    deadline, pause = time.monotonic() + seconds, 0.002
    with open(folder / "lock") as lock:
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            if time.monotonic() > deadline and (pid := read_line(folder / "pid")):
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(int(pid), signal.SIGTERM)
            await asyncio.sleep(pause)
            pause = min(pause * 1.5, 0.2)
    if not (folder / "pid").exists():
        return None
    if not (code := read_line(folder / "code")):
        cause = (
            english(f"it took more than {seconds:g} s") if time.monotonic() > deadline else english("it was cut off")
        )
        return Output(128 + signal.SIGKILL, b"", cause, False)
    return Output(int(code), (folder / "out").read_bytes(), (folder / "err").read_text(errors="replace"), False)
