"""Tasks."""

from typing import Annotated, Literal

from msgspec import Struct

from vivad.model.options import Arguments, Attachments, InProject, Limit, NoRepository, Repositories, Text, about
from vivad.model.task_result import TaskResult
from vivad.model.work import GitHubLink, Kind, Output, WorkLocation
from vivad.protocol.command import Command, OneTask, Scope, SomeTasks, SpentGrant, cli
from vivad.protocol.execution import ExecutionView
from vivad.protocol.queue import QueuedView


class NewTask(Arguments):
    text: Annotated[Text, about("The task."), cli(positional=True, stdin=True)]
    repo: Repositories = []
    no_repo: NoRepository = False
    kind: Annotated[Kind, about("Default: implementation.")] = "implementation"
    project: InProject = None
    attach: Attachments = []
    grant: SpentGrant = None


class TaskEdit(OneTask):
    text: Annotated[Text | None, about("The task's new text."), cli(positional=True, stdin=True)] = None
    title: Annotated[Text | None, about("Default: the text's first line, unless it had another.")] = None
    attach: Attachments = []
    detach: Annotated[list[str], about("Take away the attachment of this name.")] = []


class TaskFilter(Scope):
    status: Literal["open", "closed"] | None = None
    limit: Limit = 50


class ShownTask(OneTask):
    recorded: Annotated[bool, about("As last seen, without asking git or fetching."), cli(hidden=True)] = False


class TaskView(Struct):
    id: str
    workspace_id: str | None
    project_id: str | None
    title: str
    intent: str
    kind: Kind
    status: Literal["open", "closed"]
    assignees: list[str]
    work_location: WorkLocation | None
    repositories: list[str]
    github: GitHubLink | None
    outputs: list[Output]
    unfinished: list[str]
    parent_id: str | None
    grant_id: str | None
    schedule_id: str | None
    problem: str | None
    created_at: str
    closed_at: str | None


class TaskTree(TaskView):
    result: TaskResult
    base: list[str]
    attachments: list[str]
    rounds: str | None
    reviews: list[str]
    executions: list[ExecutionView]
    queued: list[QueuedView]
    subtasks: list["TaskTree"]
    cost_usd: float
    unpriced_runs: int


ADD = Command(
    "task.add",
    NewTask,
    TaskView,
    "Create a task, to dispatch later. From inside a run it is a subtask of the run's task.",
    needs="create_task",
    changes=True,
    owners_options=frozenset({"project", "attach"}),
)
LIST = Command("task.list", TaskFilter, list[TaskView], "List tasks, newest first.", needs="anyone")
SHOW = Command(
    "task.show",
    ShownTask,
    TaskTree,
    "Show a task with its runs, and its subtasks with theirs: who asked whom, on which grant, at what cost.",
    needs="anyone",
)
CLOSE = Command[SomeTasks, TaskView | list[TaskView]](
    "task.close",
    SomeTasks,
    TaskView | list[TaskView],
    "Close tasks, all or none, and cancel what is queued for them. Their worktrees and branches stay.",
    changes=True,
    details="""
    Work that was handed out from them and is still queued is cancelled too.
    """,
)
EDIT = Command(
    "task.edit",
    TaskEdit,
    TaskView,
    "Change a task's text, title or attachments, for its later runs.",
    changes=True,
    details="""
    The journal keeps what it said before.
    """,
)
REOPEN = Command("task.reopen", OneTask, TaskView, "Open a closed task again.", changes=True)
