"""Connecting to Temporal, and the one workflow."""

import asyncio
import os
import re
from collections.abc import Coroutine
from datetime import timedelta
from itertools import count
from pathlib import Path
from typing import Any

from temporalio import workflow
from temporalio.client import Client
from temporalio.common import RetryPolicy
from temporalio.service import HttpConnectProxyConfig, TLSConfig

from vivactl.client import Refusal
from vivad.protocol.pool import Temporal

CLAIM = "claim"  # the activity
_TO_CLAIM = timedelta(seconds=4)  # then a worker that was cut off has lost its turn
_AT_ONCE = 8  # attempts
_AGAIN = RetryPolicy(timedelta(seconds=0.1), maximum_interval=timedelta(seconds=1))


@workflow.defn(name="offer")
class OfferWorkflow:
    @workflow.run
    async def run(self, offer: str, queue: str) -> None:
        """A machine that has just filled up hands it back. Temporal's own retry would take a second or more."""
        for attempt in count():
            if await workflow.execute_activity(
                CLAIM, offer, task_queue=queue, start_to_close_timeout=_TO_CLAIM, retry_policy=_AGAIN
            ):
                return
            if attempt >= _AT_ONCE:
                await workflow.sleep(1)


async def connect(temporal: Temporal, address: str, door: str | None = None) -> Client:
    """`door` is a socket that leads there."""
    authority = temporal.authority.encode() if temporal.authority else None
    try:
        key = Path(os.path.expanduser(temporal.key_file)).read_text("utf-8-sig").strip() if temporal.key_file else None
    except (OSError, UnicodeError) as error:
        raise Refusal("INVALID", f"Temporal's key cannot be read: {error}", "Name its file with --key-file.") from None
    if key is not None and not (key and key.isascii() and key.isprintable()):
        raise Refusal("INVALID", f"{temporal.key_file} does not hold one key", "Put the key alone in that file.")
    return await Client.connect(
        address,
        namespace=temporal.namespace,
        api_key=key,
        tls=TLSConfig(server_root_ca_cert=authority) if temporal.tls else False,
        identity="viva",  # in place of the host's name
        http_connect_proxy_config=HttpConnectProxyConfig(f"unix:{door}") if door else None,
    )


def run_until_failure(work: Coroutine[Any, Any, object]) -> None:
    """Whatever goes wrong ends the process at once, and the daemon starts another."""
    try:
        asyncio.new_event_loop().run_until_complete(work)
    except Refusal:
        raise
    except Exception as error:
        said = str(error).partition("\n")[0]
        cause = (re.findall(r'(?:message|error): "?([^"{}]+)', said) or [said])[-1].strip()[:300]  # from Rust's nesting
        raise Refusal("UNAVAILABLE", f"Temporal fails: {cause}", "Check its address, namespace and key.") from None
