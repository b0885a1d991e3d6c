"""All that a run's life needs of the place where it runs."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import NamedTuple, Protocol

from msgspec import Struct

from viva_supervisor import OUTPUT as OUTPUT
from viva_supervisor import Ending as Ending
from vivad.agents.catalog.records import Engine, Worker
from vivad.model.check import Check, Conclusion
from vivad.model.execution import Execution, Handle, RunSpec
from vivad.model.options import RunOptions
from vivad.model.places import Worktree
from vivad.model.work import Checkout, Output, WorkLocation


class Process(Protocol):
    """A run or a check that has begun, with all that it starts. Its output goes to its record's `output_path`."""

    @property
    def alive(self) -> bool: ...

    async def wait(self) -> Ending:
        """Returns once all of it is gone and its output is complete."""

    async def stop(self, grace: float) -> None: ...

    def on_output(self, callback: Callable[[], None]) -> None: ...

    async def pids(self) -> list[int]:
        """Its processes on this machine."""

    def includes(self, pid: int) -> bool:
        """Whether a process of this machine is a part of it."""


Begun = tuple[Handle, Process]
Start = Callable[[], Awaitable[Begun]]


class Launch(Struct):
    execution: Execution
    worker: Worker
    engine: Engine
    brief: Path
    prompt: Path
    resume: str | None  # the CLI's session to take up
    readable: list[Path]
    skills: list[Path]
    max_cost: float | None
    output_limit: int | None = None  # bytes; it can only lower the machine's own


class Workplace(Struct):
    """Where a run or a check works, and with which access."""

    location: WorkLocation
    checkouts: list[Checkout]
    options: RunOptions
    files: Path  # a folder that it can read and not write
    sandboxed: bool
    passed: str | None
    variables: dict[str, str]


def workplace_of(run: Execution) -> Workplace:
    #: $VIVA_TASK, $VIVA_EXECUTION: In a run and its check, the ids.
    variables = run.variables | {"VIVA_TASK": run.task_id, "VIVA_EXECUTION": run.id}
    sandboxed = run.sandbox != "none"
    return Workplace(run.work_location, run.checkouts, run.options, run.files, sandboxed, run.spec.passed, variables)


class Gathered(NamedTuple):
    """Of one worktree: what this run did, and all that the task has done there."""

    run: Output
    whole: Output


class ShellResult(Struct):
    conclusion: Conclusion
    exit_code: int | None
    output: Path
    tail: str  # the last lines of its output, redacted
    refused_hosts: list[str] = []

    @property
    def passed(self) -> bool:
        return self.conclusion == "passed"


class OutOfReach(Exception):
    """The place does not answer. What was being prepared there goes back to the queue."""


class Runner(Protocol):
    starts_at_once: bool  # so that its starts can share their commits

    def sandbox(self) -> str: ...

    def why_closed(self) -> str | None:
        """Why nothing can start there now."""

    def unstarted(self) -> Handle:
        """The handle of a launch to come. While it stays the same, a launch that left no trace has not run."""

    async def prepare(self, launch: Launch) -> Start:
        """All that can safely be done twice. The start is called only once the intent is on record."""

    def recover(self, execution: Execution) -> Begun | None:
        """By its stored handle; it may have ended. None: nothing shows that it started, and now it never will."""

    async def gather(self, execution: Execution, worktrees: list[Worktree]) -> list[Gathered]:
        """After a write run. Only a shortage raises."""

    async def start_check(self, check: Check, place: Workplace) -> Process: ...

    def recover_check(self, check: Check) -> Process | None: ...

    async def see_check_out(
        self, check: Check, process: Process, timeout: float, left: float, memory: str | None
    ) -> ShellResult:
        """`left` seconds of its `timeout` remain, by this machine's clock."""

    async def clear_after_check(self, evidence: list[Output]) -> None:
        """A check runs the agent's code with the agent's access, so it can leave the same things behind."""


RunnerFor = Callable[[RunSpec], Runner]
