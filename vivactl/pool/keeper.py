"""On the first machine: keeps the embedded Temporal running, and gives Temporal a workflow for each offer."""

import asyncio
import os
import socket
import time
from contextlib import suppress
from datetime import timedelta

import psutil
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCError
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from viva_proxy.hosts import parse_host
from vivactl.channel import Ready, serve
from vivactl.client import Refusal, ask
from vivactl.pool.temporal import OfferWorkflow, connect, run_until_failure
from vivad.protocol.loopback import free_port
from vivad.protocol.pool import KEEPER, OFFER_SECONDS, OFFERS, KeeperConfig, Offer, OffersKnown, Temporal

_TO_START = 50  # seconds
# The shell becomes the server. Its child ends this process's group when the input ends, so even after a kill.
_TIED = 'exec 3<&0; (cat <&3; kill -9 0) >/dev/null 2>&1 & exec "$@" </dev/null 3<&-'
# With several partitions, an offer can lie in one that the only poller is not at.
_SETTINGS = [f"matching.numTaskqueue{way}Partitions=1" for way in ("Read", "Write")]


async def keep(config: KeeperConfig, ready: Ready) -> None:
    temporal, ports, beside = config.temporal, list[int](), []
    if temporal.address:
        client = await _answering(temporal, temporal.address)
        ports = [host.port] if (host := parse_host(temporal.address)) and host.is_loopback and host.port else []
    else:
        server, client, ports = await _start_server(temporal)
        beside.append(_end_with(server))
    queue = f"viva-{config.pool}"
    await asyncio.to_thread(ask, OFFERS, OffersKnown(ports=ports, wait=False))
    # With no cache there is no sticky queue, whose time would have to run out after a restart.
    worker = Worker(
        client,
        task_queue=queue,
        workflows=[OfferWorkflow],
        workflow_runner=UnsandboxedWorkflowRunner(),
        max_cached_workflows=0,
    )
    ready()
    await asyncio.gather(worker.run(), _make_offers(client, queue, ports), *beside)


async def _make_offers(client: Client, queue: str, ports: list[int]) -> None:
    """Only the daemon ends an offer. Any client of Temporal can end a workflow, so one that stays open is made anew."""

    async def make(offer: Offer) -> None:
        await client.start_workflow(
            OfferWorkflow.run,
            args=[offer.id, offer.queue],
            id=f"viva-offer-{offer.id}",
            task_queue=queue,
            id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
            execution_timeout=timedelta(seconds=OFFER_SECONDS),
            task_timeout=timedelta(seconds=4),
        )

    known: list[str] = []
    while True:
        offers = await asyncio.to_thread(ask, OFFERS, OffersKnown(known=known, ports=ports))
        await asyncio.gather(*map(make, [offer for offer in offers if offer.id not in known] or offers))
        known = [offer.id for offer in offers]


async def _answering(temporal: Temporal, address: str) -> Client:
    client = await connect(temporal, address)
    await client.workflow_service.describe_namespace(DescribeNamespaceRequest(namespace=temporal.namespace))
    return client


async def _start_server(temporal: Temporal) -> tuple[asyncio.subprocess.Process, Client, list[int]]:
    """It keeps nothing on disk: the daemon has the truth, and makes its open offers again to a new server."""
    port = free_port()
    await asyncio.to_thread(ask, OFFERS, OffersKnown(ports=[port], wait=False))  # closed to runs before it opens
    argv = [str(temporal.program), "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", str(port)]
    argv += ["--disable-config-file", "--disable-config-env", "--log-level", "error"]
    argv += [word for setting in _SETTINGS for word in ("--dynamic-config-value", setting)]
    tie, _ = os.pipe()  # Its other end stays open for as long as this process lives.
    server = await asyncio.create_subprocess_exec("/bin/sh", "-c", _TIED, "viva-temporal", *argv, stdin=tie)
    deadline, hint = time.monotonic() + _TO_START, "See pool.log in the `logs` of Viva's home."
    while True:
        with suppress(OSError, RuntimeError, RPCError):
            socket.create_connection(("127.0.0.1", port), 1).close()
            client = await _answering(temporal, f"127.0.0.1:{port}")
            break
        if server.returncode is not None or time.monotonic() > deadline:
            raise Refusal("UNAVAILABLE", f"{temporal.program} does not start as Temporal's server", hint)
        await asyncio.sleep(0.05)
    family = [top := psutil.Process(server.pid), *top.children(recursive=True)]  # A wrapper may have started it.
    listening = {it.laddr.port for each in family for it in each.net_connections("tcp") if it.status == "LISTEN"}
    return server, client, [port, *sorted(listening - {port})]


async def _end_with(server: asyncio.subprocess.Process) -> None:
    await server.wait()
    raise Refusal("UNAVAILABLE", "Temporal has ended", "")


if __name__ == "__main__":
    serve(KEEPER, lambda config, ready: run_until_failure(keep(config, ready)))
