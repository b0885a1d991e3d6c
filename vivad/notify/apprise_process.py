"""Apprise runs in a process of its own: it would double the daemon's memory, and a stuck service can be cut off."""

import re
import sys
from urllib.parse import unquote

import msgspec

from viva_supervisor.platform import NATIVE, Platform
from vivad.model.language import english
from vivad.model.redaction import redact
from vivad.notify.messages import Message
from vivad.system.programs import run_program

TIME_LIMIT = 60


async def deliver(url: str, message: Message | None, platform: Platform = NATIVE) -> str | None:
    """What went wrong, if anything. Without a message the URL is only checked."""
    # It goes on stdin, since arguments are public.
    order = msgspec.json.encode({"url": url, "message": message, "macos": platform.macos})
    try:
        sent = await run_program(sys.executable, "-P", "-m", "vivad.notify.sender", seconds=TIME_LIMIT, stdin=order)
    except TimeoutError:
        return english(f"no answer in {TIME_LIMIT} s")
    except OSError as error:
        return english(f"the sender could not start: {error.strerror}")
    if not sent.code:
        return None
    return redact(sent.stdout, _parts(url)).strip()[:500] or english("it was not accepted")


def _parts(url: str) -> list[str]:
    """Apprise's complaints quote tokens, and any part of a URL may be one."""
    rest = url.partition("://")[2]
    return [form for part in re.split(r"[/:@?&=,#]", rest) for form in (part, unquote(part))]
