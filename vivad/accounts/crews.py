"""Which engine a queued dispatch would run on. The queue asks of every dispatch at each pass, so the answer is kept."""

import asyncio

from vivad.dispatch.crew import Crew, crew_of
from vivad.model.errors import VivaError
from vivad.model.execution import Dispatch, Execution
from vivad.model.team import Member
from vivad.viva import Viva, part


@part
class Crews:
    def __init__(self, viva: Viva) -> None:
        self._viva = viva
        self._known: dict[str, Crew | None] = {}  # for one turn of the loop

    def of(self, dispatch: Dispatch | Execution) -> Crew | None:
        """None if the catalog no longer fits the member, which the launch will report."""
        member_id = dispatch.member_id
        if member_id not in self._known:
            if not self._known:
                asyncio.get_running_loop().call_soon(self._known.clear)
            try:
                self._known[member_id] = crew_of(self._viva, self._viva.store[Member].get(member_id))
            except VivaError:
                self._known[member_id] = None
        return self._known[member_id]
