"""The morning's last command: all that is ready goes onto the owner's branch."""

from typing import Annotated, Literal

from msgspec import Struct

from vivad.model.options import Arguments, about
from vivad.protocol.command import TASKS, Command, cli
from vivad.protocol.github import CommitMessage, Delivered, NoVerify, Squash


class Landing(Arguments):
    ids: Annotated[
        list[str], about("Default: all that is ready."), cli(positional=True, metavar="[TASK]...", complete=TASKS)
    ] = []
    push: Annotated[bool, about("Push your branch too.", "It goes to the remote of the base.")] = False
    pr: Annotated[bool, about("Open a pull request for each, and move no branch of yours.")] = False
    squash: Squash = False
    message: CommitMessage = None
    no_verify: NoVerify = False
    dry_run: Annotated[bool, about("Only say what it would do.")] = False
    among: Annotated[list[str] | None, about("Take no task but these, as a dry run named them."), cli(hidden=True)] = (
        None
    )
    approved: Annotated[bool, about("Take no commit that the owner has not approved."), cli(hidden=True)] = False
    shown: Annotated[list[str] | None, about("Take no commit but these."), cli(hidden=True)] = None


class LandedTask(Struct):
    task_id: str
    title: str
    status: Literal["open", "closed"]
    deliveries: list[Delivered]  # in a dry run, with the candidates' commits


class ClosedTask(Struct):
    """One with nothing to land."""

    task_id: str
    title: str
    because: Literal["merged", "answered"]
    notes: list[str] = []


class LeftTask(Struct):
    task_id: str
    title: str
    reason: str
    hint: str


class Landed(Struct):
    dry_run: bool
    landed: list[LandedTask]
    closed: list[ClosedTask]
    left: list[LeftTask]  # it has work, but was not to be taken
    failed: list[LeftTask]  # it was ready, and could not be landed


LAND = Command(
    "land",
    Landing,
    Landed,
    "Move your branch to the tested merge of the ready tasks, close them, and clear their worktrees.",
    changes=True,
    tool=False,
)
