"""Waiting for work to end."""

from typing import Annotated

from msgspec import Meta, Struct

from vivad.model.options import Arguments, about
from vivad.model.task_result import TaskResult
from vivad.protocol.command import Command
from vivad.protocol.execution import ExecutionView, Work


class Wait(Arguments):
    id: Work = None
    all: Annotated[bool, about("For everything; inside a run, for all the work that it handed out.")] = False
    seconds: Annotated[float, Meta(ge=0, le=50), about("Answer `done: false` after this long.")] = 25
    since: Annotated[tuple[int, int] | None, about("With all: `since` from the answer before.")] = None
    dispatch: Annotated[str | None, about("With a task: only the run of this `dispatch_id`.")] = None


class NotYet(Struct, kw_only=True):
    done: bool = False
    since: tuple[int, int]


class Ended(Struct, kw_only=True):
    done: bool = True  #: True.
    success: bool  #: Whether it succeeded.
    execution: ExecutionView  #: As `show` gives it.
    goes_on_as: str | None  #: If Viva continues it, the `dispatch` to wait for next, with the task's id.
    result: TaskResult | None  #: The task's, if that is what was waited for.


class DidNotRun(Struct):
    task_id: str | None
    reason: str


class Tally(Struct, kw_only=True):
    done: bool = True
    count: int
    success: bool
    executions: list[ExecutionView]
    did_not_run: list[DidNotRun]
    held: list[str]  # tasks
    unfinished: list[str]  # tasks that failed or need the owner, though their runs went well


Waited = NotYet | Ended | Tally
WAIT = Command[Wait, Waited](
    "wait", Wait, Waited, "Wait for work to end. While the answer says `done: false`, call again.", needs="anyone"
)
