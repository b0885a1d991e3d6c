"""Work in from an issue, and out as a pull request or a merge."""

from typing import Annotated, Literal

from msgspec import Struct

from vivad.model.options import Arguments, InProject, Repositories, Text, about
from vivad.model.work import GitHubLink, Kind
from vivad.protocol.command import Command, OneTask, cli
from vivad.protocol.task import TaskView

Uncommitted = Literal["include", "leave"]


class FromIssue(Arguments):
    issue: Annotated[str, about("The issue's number or URL."), cli(positional=True)]
    text: Annotated[Text, about("What to do about it."), cli(positional=True, stdin=True)] = "Resolve the issue."
    repo: Repositories = []
    kind: Annotated[Kind, about("Default: fix.")] = "fix"
    project: InProject = None


class Delivery(OneTask):
    merge: Annotated[bool, about("Merge into the local branch and close the task, and push nothing.")] = False
    into: Annotated[str | None, about("The branch it is for. Default: the task's base.")] = None
    variant: Annotated[str | None, about("Which of the task's variants.")] = None
    uncommitted: Annotated[Uncommitted | None, about("What to do with uncommitted files. Default: refuse.")] = None
    draft: Annotated[bool, about("Open the pull request as a draft.")] = False
    no_pr: Annotated[bool, about("Only push the branch.")] = False
    no_verify: Annotated[bool, about("Skip your pre-push hook.")] = False


class Delivered(Struct):
    """What became of the task in one repository."""

    repository: str
    branch: str
    commit: str
    signed: bool
    notes: list[str]
    merged_into: str | None = None
    pushed_to: str | None = None
    repo: str | None = None
    pr: int | None = None
    url: str | None = None
    opened: bool = False


class DeliveredTask(Struct):
    task_id: str
    status: Literal["open", "closed"]
    github: GitHubLink | None
    deliveries: list[Delivered]


ISSUE = Command("issue", FromIssue, TaskView, "Make a task from a GitHub issue, to dispatch next.", changes=True)
DELIVER = Command(
    "deliver",
    Delivery,
    DeliveredTask,
    "Push a task's branch and open or update its pull request, or merge it locally.",
    changes=True,
    tool=False,
)
