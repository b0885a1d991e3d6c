"""A command that must pass on a task's work. It need not follow a run."""

import os
import re
import shlex
from pathlib import Path
from typing import ClassVar, Literal

from msgspec import Struct

from vivad.model.language import english
from vivad.model.record import Record

Conclusion = Literal["passed", "failed", "timed_out", "stopped", "lost"]
_INTO_FOLDER = re.compile(r"""cd (?:\.[./]\S*|'\.[./](?:[^']|'"'"')*') \|\| exit; """)
_ONE_OF_SEVERAL = re.compile(r"""sh -c ('(?:[^']|'"'"')*')(?= && sh -c |$)""")


class CheckResult(Struct):
    """A check as replies show it."""

    command: str
    passed: bool | None = None  # None until it has run
    exit_code: int | None = None
    output_path: str | None = None
    output_tail: str | None = None

    @property
    def failure(self) -> str | None:
        return english(f"The check `{self.command[:200]}` failed.") if self.passed is False else None


class Check(Record, kw_only=True):
    table: ClassVar[str] = "checks"
    letter: ClassVar[str] = "c"

    task_id: str
    execution_id: str | None = None
    purpose: Literal["run", "again", "integration"] = "run"  # "again": the owner asked for it
    repeats: str | None = None  # with "again": the run whose work it is about
    commit: str | None = None  # of the task's first repository; None without a worktree
    command: str
    output_path: str
    started_at: str
    deadline: str | None  # None on one that 0.1.0 began
    clock_skew: float  # the wall clock less the monotonic one at its start, so that time asleep does not count
    result: Conclusion | None = None
    exit_code: int | None = None
    output_tail: str | None = None

    @property
    def folder(self) -> Path:
        return Path(self.output_path).parent

    @property
    def shown(self) -> CheckResult:
        if self.result is None:
            return CheckResult(as_written(self.command))
        return CheckResult(
            as_written(self.command), self.result == "passed", self.exit_code, self.output_path, self.output_tail
        )


def command_in(folder: str, command: str) -> str:
    if folder in ("", "."):
        return command
    return f"cd {shlex.quote(folder if folder.startswith(('/', '..')) else f'./{folder}')} || exit; {command}"


def as_written(command: str) -> str:
    """For people: without the change of folder that `command_in` adds within a repository."""
    if found := _INTO_FOLDER.match(command):
        return command[found.end() :]
    if command.startswith("sh -c "):
        return _ONE_OF_SEVERAL.sub(_part_as_written, command)
    return command


def _part_as_written(part: re.Match[str]) -> str:
    return f"sh -c {shlex.quote(as_written(shlex.split(part[1])[0]))}"


def way_to_top(folder: str | None) -> str:
    """From where a run starts. A repository's check is written for its top."""
    return os.path.relpath("/", f"/{folder or ''}")
