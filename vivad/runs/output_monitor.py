"""What a run's own output says of it, while it lives and when it has ended."""

import asyncio
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from signal import SIGKILL

from vivad.agents.catalog.files import Catalogs
from vivad.agents.outcome import Outcome, Spend
from vivad.agents.prices import cost_of
from vivad.agents.readers import READERS
from vivad.agents.stream import Stream
from vivad.model.execution import Execution
from vivad.model.language import english
from vivad.runner.runner import Ending
from vivad.runs import queries
from vivad.runs.run import Run
from vivad.runs.steps import Steps
from vivad.store.store import Store
from vivad.system.background import Background
from vivad.system.component import component

SLICE = 4 << 20  # bytes read in one go, so that the daemon can stop in the middle of a long log
PAUSE = 0.1  # seconds between readings of a talkative run


@dataclass
class _Reading:
    stream: Stream
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    due: bool = False


@component
class OutputMonitor:
    store: Store
    background: Background
    steps: Steps
    catalogs: Catalogs

    def __post_init__(self) -> None:
        self._readings: dict[str, _Reading] = {}

    async def _conclude(self, run: Run, ending: Ending) -> Outcome:
        execution = run.execution
        code = None if execution.status == "stopped" else ending.exit_code
        if reading := self._readings.pop(execution.id, None):
            async with reading.lock:
                await _catch_up(reading.stream)
                outcome = await asyncio.to_thread(reading.stream.conclude, code)
        else:
            outcome = self._stream(execution).conclude(code)
        outcome.cost_usd = run.cost_usd = cost_of(execution, outcome)
        for hear in self.steps.concluded:
            await hear(run, outcome, ending)
        return outcome

    def watch(self, run: Run) -> None:
        if run.execution.reader:
            reading = self._readings[run.execution.id] = _Reading(self._stream(run.execution))
            run.process.on_output(partial(self._grew, run, reading))

    def forget(self, execution: Execution) -> None:
        self._readings.pop(execution.id, None)

    def _grew(self, run: Run, reading: _Reading) -> None:
        if not reading.due and run.process.alive:
            reading.due = True
            self.background.spawn(self._read(run, reading))

    async def read_now(self, run: Run) -> None:
        if reading := self._readings.get(run.execution.id):
            await self._read(run, reading, 0)

    async def _read(self, run: Run, reading: _Reading, pause: float = PAUSE) -> None:
        await asyncio.sleep(pause)
        async with reading.lock:
            reading.due = False
            if not run.process.alive:
                return
            await _catch_up(reading.stream)
            live = reading.stream.live
            live.cost_usd = run.cost_usd = cost_of(run.execution, live)
        for hear in self.steps.progressed:
            hear(run, live)

    def _stream(self, execution: Execution) -> Stream:
        path, model = Path(execution.output_path), execution.engine.model
        model = model and (execution.accounting.model or model)
        read_only = execution.work_location.mode == "read_only"
        earlier, failures = self._spent_before(execution), self.catalogs.failures()
        return Stream(execution.reader, path, model, self.store.secrets, earlier, read_only, failures)

    def _spent_before(self, execution: Execution) -> Spend:
        """By the earlier runs of the CLI's session, which some CLIs count again."""
        if not execution.resumed:
            return Spend()
        earlier = queries.earlier_in_session(self.store, execution)
        return sum((Spend(each.usage, each.cost_usd) for each in earlier), Spend())

    async def read_outcome(self, run: Run, ending: Ending) -> Outcome:
        execution = run.execution
        outcome = await self._conclude(run, ending)
        if execution.lingered and not (outcome.finished or outcome.pending or execution.options.interactive):
            outcome.failure_reason = "agent_error"
            outcome.detail = english("It took up work again just as it was being ended.")
        if _left_no_session(execution, outcome, ending):
            outcome.session_id = None  # so that a continuation starts from the brief
        elif execution.reader and execution.resumed and execution.continues and outcome.failure_reason != "agent_error":
            # It may have been cut off before it named the session, which is still there.
            outcome.session_id = outcome.session_id or self.store[Execution].get(execution.continues).session_id
        return outcome


async def _catch_up(stream: Stream) -> None:
    while await asyncio.to_thread(stream.advance, most=SLICE):
        pass


def _left_no_session(execution: Execution, outcome: Outcome, ending: Ending) -> bool:
    if not execution.reader or execution.resumed or not READERS[execution.reader].takes_turn_back:
        return False
    by_itself = outcome.finished and (execution.status == "running" or execution.lingered)
    return not (outcome.acted and (by_itself or ending.exit_code == 128 + SIGKILL))
