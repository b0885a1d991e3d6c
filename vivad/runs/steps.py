"""The steps of a run's way from request to outcome. The wiring fills each list, and it is called in order."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from vivad.agents.members import ResolvedMember
from vivad.agents.outcome import Outcome
from vivad.model.execution import Dispatch, Execution, RunSpec
from vivad.model.result import Cancelled, Failed
from vivad.model.work import Task
from vivad.runner.runner import Ending
from vivad.runs.plan import Plan
from vivad.runs.run import Run


@dataclass
class Steps:
    # Inside the transaction of the change that each names.
    authorize: list[Callable[[Dispatch], None]] = field(default_factory=list)  # first, so that its refusal is told
    place: list[Callable[[Dispatch, ResolvedMember], RunSpec]] = field(default_factory=list)  # settles `on`
    accept: list[Callable[[Dispatch, ResolvedMember], RunSpec]] = field(default_factory=list)  # amends or refuses
    dropped: list[Callable[[Dispatch, Cancelled | Failed], None]] = field(default_factory=list)  # it left the queue
    started: list[Callable[[Execution], None]] = field(default_factory=list)
    stopped: list[Callable[[Execution], None]] = field(default_factory=list)
    # True if it has queued a run that takes up what this one left, so that the owner is told of no failure.
    follow: list[Callable[[Execution], bool]] = field(default_factory=list)
    settled: list[Callable[[Execution], None]] = field(default_factory=list)
    rechecked: list[Callable[[Task], None]] = field(default_factory=list)
    closed: list[Callable[[Task], None]] = field(default_factory=list)

    # Why a dispatch must wait, if it must. It is asked often; call `queue.wake()` when the answer may have changed.
    admit: list[Callable[[Dispatch], str | None]] = field(default_factory=list)
    # The queue has started what it can on this machine. What is left may go elsewhere, and these say why it has not.
    passed: list[Callable[[], None]] = field(default_factory=list)
    explain: list[Callable[[Dispatch], str | None]] = field(default_factory=list)
    # A slow test, once it is admitted. False sends it back to the queue, where `admit` must then say why.
    preflight: list[Callable[[Dispatch], Awaitable[bool]]] = field(default_factory=list)
    prepare: list[Callable[[Plan], Awaitable[None]]] = field(default_factory=list)  # raising fails the dispatch
    other_work: list[Callable[[], None]] = field(default_factory=list)  # a check with no run began or ended
    watch: list[Callable[[Run], None]] = field(default_factory=list)  # a run was launched or adopted
    progressed: list[Callable[[Run, Outcome], None]] = field(default_factory=list)  # its log is read to the end
    ended: list[Callable[[Run], Awaitable[None]]] = field(default_factory=list)  # its processes are gone
    # Its output has been judged, and the outcome is not yet on record.
    concluded: list[Callable[[Run, Outcome, Ending], Awaitable[None]]] = field(default_factory=list)
