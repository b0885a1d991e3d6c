"""Work in from an issue, and out as a pull request or a merge."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from vivad.model.options import Arguments, InProject, Repositories, Text, about
from vivad.model.work import GitHubLink, Kind
from vivad.protocol.command import Command, SomeTasks, cli
from vivad.protocol.task import TaskView

Uncommitted = Literal["include", "leave"]
Squash = Annotated[bool, about("Make one commit of each task.")]
CommitMessage = Annotated[
    Annotated[str, Meta(pattern=r"^\s*[^\s\x00][^\x00]*$", max_length=65_536)] | None,
    about("The message of the merge or squash commit."),
    cli(metavar="TEXT"),
]
NoVerify = Annotated[bool, about("Skip your pre-push and commit-msg hooks.")]


class FromIssue(Arguments):
    issue: Annotated[str, about("The issue's number or URL."), cli(positional=True)]
    text: Annotated[Text, about("What to do about it."), cli(positional=True, stdin=True)] = "Resolve the issue."
    repo: Repositories = []
    kind: Annotated[Kind, about("Default: fix.")] = "fix"
    project: InProject = None


class Delivery(SomeTasks):
    merge: Annotated[bool, about("Merge into the local branch and close the task, and push nothing.")] = False
    into: Annotated[str | None, about("The branch it is for. Default: the task's base.")] = None
    variant: Annotated[str | None, about("Which of the task's variants.")] = None
    uncommitted: Annotated[Uncommitted | None, about("What to do with uncommitted files. Default: refuse.")] = None
    draft: Annotated[bool, about("Open the pull request as a draft.")] = False
    no_pr: Annotated[bool, about("Only push the branch.")] = False
    follow: Annotated[bool, about("Have the member deal with failed CI and comments, and push the result.")] = False
    no_verify: NoVerify = False
    squash: Squash = False
    message: CommitMessage = None
    branch: Annotated[str | None, about("The name to push it under."), cli(flag="--as", metavar="BRANCH")] = None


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
DELIVER = Command[Delivery, DeliveredTask | list[DeliveredTask]](
    "deliver",
    Delivery,
    DeliveredTask | list[DeliveredTask],
    "Push a task's branch and open or update its pull request, or merge it locally.",
    changes=True,
    tool=False,
)
