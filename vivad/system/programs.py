"""Asking another program something, off the loop and within a time limit. git has its own way, in `repos.git`."""

import asyncio
import os
import signal
from collections.abc import Mapping
from contextlib import suppress
from subprocess import PIPE
from typing import NamedTuple


class Output(NamedTuple):
    code: int
    stdout: str
    stderr: str


async def run_program(
    *argv: str, seconds: float, stdin: bytes = b"", env: Mapping[str, str] | None = None, most: int | None = None
) -> Output:
    """Raises TimeoutError, or another OSError if it cannot start. It does not outlive the call.

    Of more than `most` bytes of output, the middle is left out.
    """
    process = await asyncio.create_subprocess_exec(
        *argv, cwd="/", env=env, stdin=PIPE, stdout=PIPE, stderr=PIPE, start_new_session=True
    )
    try:
        async with asyncio.timeout(seconds):
            assert process.stdin
            process.stdin.write(stdin)
            process.stdin.close()
            stdout, stderr = await asyncio.gather(_read(process.stdout, most), _read(process.stderr, most))
            await process.wait()
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError, PermissionError):  # macOS answers EPERM for a group of zombies
                os.killpg(process.pid, signal.SIGKILL)
        code = await process.wait()
    return Output(code, stdout.decode(errors="replace"), stderr.decode(errors="replace"))


async def _read(stream: asyncio.StreamReader | None, most: int | None) -> bytearray:
    assert stream
    data = bytearray()
    while chunk := await stream.read(1 << 18):
        data += chunk
        if most and len(data) > most:
            del data[most // 4 : -(most // 4)]
    return data
