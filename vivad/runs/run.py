"""An execution that is not settled, as the daemon holds it."""

from dataclasses import dataclass, field
from typing import NamedTuple

from vivad.model.execution import Execution
from vivad.runner.runner import Process


class Awaited(NamedTuple):
    id: str | None  # an execution or a task; None is all that the waiter handed out
    dispatch_id: str | None = None  # with a task: this request's run alone


@dataclass(eq=False)
class Run:
    execution: Execution  # the one copy that changes; change it through `Runs`
    process: Process
    adopted: bool = False
    awaiting: list[Awaited] = field(default_factory=list)  # one for each of its `wait` calls
    cost_usd: float | None = None  # so far, where its stream tells
    check: Process | None = None
