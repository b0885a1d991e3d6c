"""The owner's word that held work may go."""

from typing import Annotated

from msgspec import Meta, Struct

from vivad.model.candidate import Flag
from vivad.model.options import Arguments, about
from vivad.model.task_result import TaskResult
from vivad.protocol.command import TASKS, Command, cli


class Approval(Arguments):
    ids: Annotated[
        Annotated[list[str], Meta(min_length=1, max_length=1000)],
        cli(positional=True, metavar="TASK...", complete=TASKS),
    ]
    variant: Annotated[str | None, about("Default: the one picked, or the only one.")] = None
    commit: Annotated[
        Annotated[str, Meta(min_length=4)] | None, about("Refuse unless this is still the task's commit.")
    ] = None
    shown: Annotated[list[str], about("As `commit`, with one for each repository."), cli(hidden=True)] = []


class Approved(Struct):
    task_id: str
    title: str
    commits: list[str]  # one for each repository
    flags: list[Flag]  # that no longer hold it
    result: TaskResult


APPROVE = Command(
    "approve",
    Approval,
    list[Approved],
    "Say that you have looked: flags and reviews no longer hold this commit back. A later commit is judged anew.",
    changes=True,
    tool=False,
    details="""
    So is the same commit if it gains a flag. A conflict or a failed check cannot be approved.

    A task that brings another's commits, by --after, --base or a merge, has that one's flags too, and is held until you
    approve the earlier one.
    """,
)
