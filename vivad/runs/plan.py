"""A launch that is being prepared. The steps in `Steps.prepare` add to it."""

from dataclasses import dataclass, field
from pathlib import Path

from vivad.agents.members import ResolvedMember
from vivad.model.execution import Dispatch, Execution
from vivad.model.work import Task


@dataclass
class Plan:
    dispatch: Dispatch
    task: Task
    assignee: ResolvedMember
    execution: Execution  # not yet on record
    folder: Path  # the run cannot reach this, but for `execution.files`, which it can read
    resume: str | None = None  # the CLI's session to take up
    sections: list[str] = field(default_factory=list)  # for the brief, each Markdown with a `##` heading
    news: str | None = None  # such a section, which a resumed session is told too
    changes: list[str] = field(default_factory=list)  # in its repository or files, which a resumed session is told too
    readable: list[Path] = field(default_factory=list)  # beside its own place
    skills: list[Path] = field(default_factory=list)
    max_cost: float | None = None
