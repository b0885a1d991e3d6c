"""Work in from an issue, and out as a pull request or a merge."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from vivad.model.options import Arguments, InProject, Repositories, Text, about
from vivad.model.work import GitHubLink, Kind
from vivad.protocol.command import Command, SomeTasks, cli
from vivad.protocol.task import TaskView

Uncommitted = Literal["include", "leave"]
Squash = Annotated[
    bool,
    about(
        "Make one commit of each task.",
        "A task that builds on a squashed one may conflict with it, so land them together.",
    ),
]
CommitMessage = Annotated[
    Annotated[str, Meta(pattern=r"^\s*[^\s\x00][^\x00]*$", max_length=65_536)] | None,
    about("The message of the merge or squash commit.", "Also of the commit of uncommitted files."),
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
    uncommitted: Annotated[
        Uncommitted | None,
        about(
            "What to do with uncommitted files. Default: refuse.",
            "`include` adds them as one more commit.",
        ),
    ] = None
    draft: Annotated[bool, about("Open the pull request as a draft.")] = False
    no_pr: Annotated[bool, about("Only push the branch.")] = False
    follow: Annotated[
        bool,
        about(
            "Have the member deal with failed CI and comments, and push the result.",
            "Viva looks every follow_interval, unless the queue is paused. A collaborator is whom GitHub calls OWNER "
            "or COLLABORATOR, or a MEMBER who can write there; an approval starts no round. The member is told of "
            "each failure and comment once, and your pre-push hook runs for each push. You get a notice if no round is "
            "left, or if GitHub will not say who can write. Closing the task or the pull request ends the order, and "
            "so does delivering without --follow.",
        ),
    ] = False
    no_verify: NoVerify = False
    squash: Squash = False
    message: CommitMessage = None
    branch: Annotated[
        str | None,
        about(
            "The name to push it under.",
            "Later deliveries keep it.",
        ),
        cli(flag="--as", metavar="BRANCH"),
    ] = None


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
    details="""
    Work that is under way or already merged is refused. Held work, and work that builds on held or rewritten commits,
    needs `approve`. Work that failed, was stopped or has an open question is pushed with a note that says so; to merge
    it, or work whose base fails too, `approve` it first. A merge is always tested first, as for `land`. Work with no
    check is merged with a note that nothing was tested.

    Pull requests go to the remote that `gh repo set-default` chose, else `upstream`, else `origin`. Branches go to
    remote.pushDefault, else `origin`, so a fork works as usual. SSH host aliases are resolved. The task keeps its
    `repo`, `issue`, `branch` and `pr`; with several repositories, the first one's. A push says if it publishes other
    commits that the remote lacked. Delivering again replaces only Viva's part of the description. A rebased branch
    overwrites what Viva pushed, and never a commit that somebody else added. A task that spans repositories is
    delivered in each; if one fails, deliver again for the rest. Git LFS objects are pushed, and commits inside
    submodules are not.

    A merge fast-forwards, unless merge.ff is false or you give --message. With merge.ff=only the commits are made again
    on top of your branch. A conflict, a rebase under way or a changed file of yours in the way stops it with nothing
    moved. Your checkout is updated only if it is on that branch. Merging a variant picks it. If the daemon is killed
    meanwhile, the next one finishes the delivery or posts a notice. If git itself was killed, that daemon takes back
    the files that git had written, and merges again.

    With commit.gpgSign, by GPG or SSH, Viva delivers signed twins of the commits, and the task's branch stays unsigned.
    The key must be unlocked, since the daemon has no terminal to ask on.

    Only your pre-push and commit-msg hooks run: in your checkout, unconfined, with the daemon's environment. Give
    --no-verify if yours runs the pushed commit. They are skipped while your checkout is on a task's commits. If
    commit-msg refuses Viva's message, Viva tries git's usual one, the task's first subject and `chore: TITLE`, and then
    asks for --message.
    """,
)
