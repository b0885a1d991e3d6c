"""Running a task's check again."""

from typing import Annotated

from msgspec import Meta

from vivad.model.check import CheckResult, Conclusion
from vivad.model.options import Arguments, about
from vivad.model.task_result import TaskResult
from vivad.protocol.command import Command, OneTask


class Recheck(OneTask):
    variant: Annotated[str | None, about("Which of the task's variants.")] = None


class AwaitedCheck(Arguments):
    id: Annotated[str, about("From the answer of `check`.")]
    seconds: Annotated[float, Meta(ge=0, le=50), about("Answer after this long, even if it has not ended.")] = 25


class Rechecked(CheckResult, kw_only=True):
    id: str
    task_id: str
    commit: str | None
    conclusion: Conclusion | None  # None while it runs
    result: TaskResult


CHECK = Command("check", Recheck, Rechecked, "Run a task's check again, and no agent.", changes=True)
CHECK_WAIT = Command("check.wait", AwaitedCheck, Rechecked, "Wait for a check that `check` began.", tool=False)
