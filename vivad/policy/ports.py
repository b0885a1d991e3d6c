"""A range of ports for each run in a repository, so that the dev servers of two runs do not meet."""

import random
import socket

from vivad.model.errors import VivaError
from vivad.runs.plan import Plan
from vivad.runs.queue import Queue
from vivad.runs.runs import Runs
from vivad.store.repositories import repository_at
from vivad.store.store import Store
from vivad.system.component import component

POOL = range(10_000, 32_000)  # below the ports that Linux and macOS hand out themselves
DEFAULT_COUNT = 10


@component
class Ports:
    store: Store
    queue: Queue
    runs: Runs

    def __post_init__(self) -> None:
        self._starting: dict[str, dict[str, str]] = {}  # by dispatch, until its execution holds them
        self._next = random.randrange(POOL.start, POOL.stop, DEFAULT_COUNT)  # another home may be doing the same

    def allot(self, wanted: int | None) -> dict[str, str]:
        """The variables that name a free range. $PORT changes what programs do, so it is set only on request."""
        count = wanted or DEFAULT_COUNT
        self._starting = {id: held for id, held in self._starting.items() if id in self.queue.starting}
        holders = [*self._starting.values(), *(run.execution.variables for run in self.runs.live.values())]
        taken = [(int(held["VIVA_PORT"]), int(held["VIVA_PORT_LAST"])) for held in holders if "VIVA_PORT" in held]
        for _ in range(len(POOL) // count):
            first = self._next if self._next + count <= POOL.stop else POOL.start
            last, self._next = first + count - 1, first + count
            if all(high < first or last < low for low, high in taken) and all(map(is_free, range(first, last + 1))):
                #: $VIVA_PORT, $VIVA_PORT_LAST: In a run with a repository, the ports for its servers. Your browser
                #: reaches those. With `repo set --ports`, `$PORT` is the first.
                return {"VIVA_PORT": str(first), "VIVA_PORT_LAST": str(last)} | ({"PORT": str(first)} if wanted else {})
        hint = "Ask for fewer with `vivactl repo set --ports N`."
        raise VivaError("UNAVAILABLE", f"no {count} ports in a row are free from {POOL.start} to {POOL.stop}", hint)

    async def assign(self, plan: Plan) -> None:
        if not plan.task.repositories:
            return
        repository = repository_at(self.store, plan.task.repositories[0])
        variables = self.allot(repository.ports if repository else None)
        self._starting[plan.dispatch.id] = variables
        plan.execution.variables = plan.execution.variables | variables
        first, last = variables["VIVA_PORT"], variables["VIVA_PORT_LAST"]
        plan.sections.append(f"## Ports\n\nOther runs share this machine. Start servers on ports {first} to {last}.")


def is_free(port: int) -> bool:
    with socket.socket() as probe:
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            return False
    return True
