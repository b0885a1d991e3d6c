"""Which engines are known to connect to their CLI's built-in address. A wrapper may send a CLI anywhere."""

import asyncio
import socket
from contextlib import suppress
from functools import partial
from typing import ClassVar

import psutil

from viva_proxy.hosts import Host
from viva_proxy.policy import REACHED, recorded
from vivad.agents.catalog.files import Catalogs
from vivad.agents.outcome import Outcome
from vivad.model.execution import Execution
from vivad.model.record import Record
from vivad.policy import queries
from vivad.policy.route import Hop, hop_of
from vivad.runs.run import Run
from vivad.store.store import Store
from vivad.system.background import Background
from vivad.system.component import component


class Address(Record, kw_only=True):
    """Its id is the engine's."""

    table: ClassVar[str] = "addresses"

    hop: str


@component
class Addresses:
    """Each run is looked at once, when its model has first answered."""

    store: Store
    environ: dict[str, str]
    background: Background
    catalogs: Catalogs

    def __post_init__(self) -> None:
        self._looked_at: set[str] = set()

    def known(self, engine_id: str, hop: Hop) -> bool:
        return queries.address_of(self.store, engine_id) == str(hop)

    def forget(self, engine_id: str) -> None:
        """In the open transaction."""
        self.store[Address].delete(engine_id)

    def forget_run(self, execution: Execution) -> None:
        self._looked_at.discard(execution.id)

    def learn(self, run: Run, live: Outcome) -> None:
        if live.acted and run.execution.id not in self._looked_at:
            self._looked_at.add(run.execution.id)
            self.background.spawn(self._look(run.execution))

    async def _look(self, execution: Execution) -> None:
        engine_id = execution.engine.id
        fitting = self.catalogs.current().runnable.get(engine_id)
        if not (fitting and fitting[0].endpoint and execution.pid):
            return
        hop = await asyncio.to_thread(hop_of, *fitting, self.environ)
        unknown = hop and hop.inferred and not self.known(engine_id, hop)
        if hop and unknown and await asyncio.to_thread(_has_reached, execution, hop):
            await self.store.persist(partial(self._remember, engine_id, hop))

    def _remember(self, engine_id: str, hop: Hop) -> None:
        self.forget(engine_id)
        self.store[Address].insert(Address(id=engine_id, hop=str(hop)))


def _has_reached(execution: Execution, hop: Hop) -> bool:
    """The proxy connects for a fenced run."""
    return str(Host(hop.host, hop.port)) in recorded(execution.folder, REACHED) or _is_connected(
        execution.pid or 0, hop
    )


def _is_connected(pid: int, hop: Hop) -> bool:
    peers: set[str] = set()
    with suppress(psutil.Error, OSError):
        for process in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error):
                ends = (connection.raddr for connection in process.net_connections("tcp"))
                peers |= {end.ip for end in ends if end and end.port == hop.port}
        return bool(peers) and any(found[4][0] in peers for found in socket.getaddrinfo(hop.host, hop.port))
    return False
