"""Apprise runs in a process of its own: it would double the daemon's memory, and a stuck service can be cut off."""

import asyncio
import re
import sys
from contextlib import suppress
from subprocess import DEVNULL, PIPE
from urllib.parse import unquote

import msgspec

from vivad.model.redaction import redact
from vivad.notify.letters import Message

TIME_LIMIT = 60


async def deliver(url: str, message: Message | None) -> str | None:
    """What went wrong, if anything. Without a message the URL is only checked."""
    try:
        process = await asyncio.create_subprocess_exec(
            sys.executable, "-P", "-m", "vivad.notify.sender", stdin=PIPE, stdout=PIPE, stderr=DEVNULL
        )
    except OSError as error:
        return f"the sender could not start: {error.strerror}"
    try:
        order = msgspec.json.encode({"url": url, "message": message})  # on stdin, since arguments are public
        said, _ = await asyncio.wait_for(process.communicate(order), TIME_LIMIT)
    except TimeoutError:
        return f"no answer in {TIME_LIMIT} s"
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
    if not process.returncode:
        return None
    return redact(said.decode(errors="replace"), _parts(url)).strip()[:500] or "it was not accepted"


def _parts(url: str) -> list[str]:
    """Apprise's complaints quote tokens, and any part of a URL may be one."""
    rest = url.partition("://")[2]
    return [form for part in re.split(r"[/:@?&=,#]", rest) for form in (part, unquote(part))]
