"""A launch that is being prepared. Parts add to it through `hooks.prepare`."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path

from viva_supervisor import Job, Process, Rule
from vivad.agents.members import ResolvedMember
from vivad.model.execution import Dispatch, Execution
from vivad.model.work import Task


@dataclass
class Plan:
    dispatch: Dispatch
    task: Task
    assignee: ResolvedMember
    execution: Execution  # not yet on record
    folder: Path  # the run cannot reach this, but for `files_in(folder)`, which it can read
    resume: str | None = None  # the CLI's session to take up
    sections: list[str] = field(default_factory=list)  # for the brief, each Markdown with a `##` heading
    rules: list[Rule] = field(default_factory=list)
    skills: list[Path] = field(default_factory=list)
    max_cost: float | None = None
    spawn: Callable[[Job], Awaitable[Process]] | None = None  # in place of the supervisor's own launch


def files_in(folder: Path) -> Path:
    return folder / "files"


def socket_of(folder: Path) -> Path:
    return files_in(folder) / "socket"
