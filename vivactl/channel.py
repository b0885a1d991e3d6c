"""The process of a channel, as the daemon starts it."""

import fcntl
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

import msgspec

from vivactl.client import Refusal, follow_owners_language
from vivad.protocol.channel import Channel, Config, Greeting

Ready = Callable[[], None]


def serve(
    channel: Channel[Config], work: Callable[[Config, Ready], object], at_end: Callable[[], object] = lambda: None
) -> NoReturn:
    """`work` calls its second argument once it is ready, or raises a Refusal. It is cut off when the daemon lets go.

    `Client()` in this process speaks to the channel's own socket, and `tr` follows the language of its replies.
    """
    greetings = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)  # what a library prints goes to the log
    config = msgspec.json.decode(sys.stdin.buffer.readline(), type=channel.config)
    follow_owners_language(at_terminal=False)

    def greet(greeting: Greeting) -> None:
        with suppress(BrokenPipeError):  # The daemon has gone.
            greetings.write(msgspec.json.encode(greeting) + b"\n")

    def end(code: int) -> NoReturn:
        try:
            at_end()
        finally:
            os._exit(code)

    def end_with_input() -> None:
        while os.read(0, 1024):
            pass
        time.sleep(channel.lingers)
        end(0)

    threading.Thread(target=end_with_input, daemon=True).start()
    if not channel.lingers:  # That of the last daemon may still hold the port.
        fcntl.flock(os.open(os.environ["VIVA_SOCKET"] + ".lock", os.O_RDWR | os.O_CREAT, 0o600), fcntl.LOCK_EX)
    try:
        work(config, lambda: greet(Greeting()))
    except Refusal as refusal:
        print(refusal.message, file=sys.stderr)
        greet(Greeting(refusal.message, refusal.hint))
    end(1)
