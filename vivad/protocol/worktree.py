"""Worktrees: what they hold, how a task's variants compare, and clearing them away."""

from typing import Annotated

from msgspec import Struct

from vivad.model.options import Arguments, InProject, Limit, Text, about
from vivad.model.team import Mode
from vivad.model.work import FileChange
from vivad.protocol.command import TASKS, Command, OfTask, OneRun, OneTask, Scope, cli

_Ids = Annotated[list[str], cli(positional=True, metavar="[ID]...", complete=TASKS)]


class WorktreeFilter(Scope):
    task: OfTask = None
    limit: Limit = 200


class Cleaning(Arguments):
    ids: Annotated[_Ids, about("Tasks, executions or worktrees. Default: all.")] = []
    discard: Annotated[
        bool,
        about(
            "Remove unmerged work too, leaving a ref. An open task must be named.",
            "The ref is refs/viva/discarded/TASK, and has the uncommitted files too.",
        ),
    ] = False
    artifacts: Annotated[
        bool,
        about(
            "Free ignored build output in idle worktrees.",
            "Such as node_modules, .venv and target. Setup then runs again before the next write run.",
        ),
    ] = False
    dry_run: Annotated[bool, about("Only say what would happen.")] = False


class Adoption(Arguments):
    path: Annotated[str, about("A worktree of yours. Default: the one around this folder."), cli(positional=True)] = "."
    text: Annotated[Text | None, about("What the task is."), cli(positional=True, stdin=True)] = None
    project: InProject = None


class OfVariant(OneRun):
    variant: Annotated[str | None, about("Default: the one picked, or the only one.")] = None


class DiffRequest(OfVariant):
    stat: Annotated[bool, about("Only the counts, without the patch.")] = False


class Pick(OneTask):
    variant: Annotated[str, cli(positional=True)]


class WorktreeView(Struct):
    id: str
    task_id: str
    variant: str | None
    picked: bool
    repository: str
    path: str
    branch: str
    mode: Mode
    base: str
    base_ref: str
    note: str | None
    asked_base: str | None
    after: list[str]
    set_up: bool
    created_at: str
    removed_at: str | None
    result: str | None
    recovery: str | None


class ListedWorktree(Struct, kw_only=True):
    """A task's, or one that the owner has made. That has no id, and a task only once it is adopted."""

    id: str | None = None
    task_id: str | None = None
    variant: str | None = None
    picked: bool = False
    repository: str
    path: str
    branch: str | None
    mode: Mode = "write"
    base: str | None = None
    base_ref: str | None = None
    note: str | None = None
    asked_base: str | None = None
    after: list[str] = []
    set_up: bool = False
    created_at: str | None = None
    removed_at: str | None = None
    result: str | None = None
    recovery: str | None = None
    state: str
    problem: str | None = None
    size_bytes: int = 0
    title: str
    task_status: str | None = None


class Cleaned(Struct):
    id: str
    task_id: str
    variant: str | None
    path: str
    removed: bool = False
    reason: str = ""
    recovery: str | None = None
    freed_bytes: int = 0


class CleanedUp(Struct):
    removed: list[Cleaned]
    kept: list[Cleaned]
    freed_bytes: int
    dry_run: bool


class Folder(Struct):
    task_id: str
    path: str


class Patch(Struct):
    task_id: str
    repository: str
    branch: str
    variant: str | None
    base: str
    note: str | None
    files_changed: int
    insertions: int
    deletions: int
    patch: str
    truncated: bool
    commit: str | None  # the one that would be delivered
    files: list[FileChange]  # the first 1,000


class VariantView(Struct):
    task_id: str
    variant: str | None
    picked: bool
    member: str | None
    execution_id: str | None
    verdict: str
    success: bool
    check_passed: bool | None
    summary: str | None
    seconds: float
    cost_usd: float | None
    files_changed: int | None
    insertions: int | None
    deletions: int | None


LIST = Command(
    "worktree.list",
    WorktreeFilter,
    list[ListedWorktree],
    "List worktrees: their size, and what is merged.",
    details="""
    A state is `unchanged`, `merged`, `unmerged`, `uncommitted`, `missing` if it or its repository was moved or deleted,
    or `yours` for a worktree that you made. Yours have a null `id`. Merged means into the default branch or the task's
    base, here or as last fetched, by a merge, a rebase or a squash. Commits that add up to no change are merged only by
    a real merge. A worktree that you delete comes back from its branch at the next run.
    """,
)
CLEAN = Command(
    "worktree.clean",
    Cleaning,
    CleanedUp,
    "Remove the worktrees of closed tasks that are merged or unchanged, and say why the others are kept.",
    tool=False,
    details="""
    It fetches first, and takes the branch and ignored files too. It never touches one that is running, queued or waited
    for. Even with --discard it keeps one that holds what no ref can: a nested repository, unpushed commits in a
    submodule, an edited clone in an ignored folder, or a folder that it cannot read.
    """,
)
ADOPT = Command(
    "worktree.adopt",
    Adoption,
    Folder,
    "Give a worktree of yours a task, so that members can go on with its work. Viva never removes it.",
    changes=True,
    tool=False,
    details="""
    Runs get your uncommitted files, and your worktree gets the files that they change, committed or not. `land` takes
    only the commits; `deliver --uncommitted include` takes the rest too. Where you had staged a file that a run
    commits, the index gets the committed version. An uncommitted file that a run's version replaces is kept under
    refs/viva/replaced/TASK.

    As with `run --branch`, your branch only moves forward: if a run rewrites your commits, its work stays on Viva's
    branch. If you reset or amend away commits that the task has, delivery is refused until a run has gone on from your
    branch as it is now. A task's branch that you rename, or a branch that you make in its worktree, is treated in the
    same way.
    """,
)
PATH = Command("worktree.path", OfVariant, Folder, "The folder that holds a task's work.", tool=False)
DIFF = Command(
    "diff",
    DiffRequest,
    list[Patch],
    "Show all that a task has changed since its base, uncommitted files included: a patch for each repository.",
    needs="anyone",
    details="""
    That is what a merge would bring. If the work conflicts with its base, is merged, or builds on a task that is not,
    it is the task's own changes. Files that the check wrote are no part of it. It goes through $PAGER, with control
    characters replaced; --json has them as they are.
    """,
)
COMPARE = Command(
    "variants.compare",
    OneTask,
    list[VariantView],
    "Show a task's variants side by side: outcome, check, size of the change, time and cost.",
    needs="anyone",
    details="Each works on the branch viva/TASK-MEMBER/work.",
)
PICK = Command(
    "variants.pick",
    Pick,
    WorktreeView,
    "Choose the variant that later work, `diff` and `deliver` take. The others stay until they are discarded.",
    changes=True,
    details="""
    Work that is --after the task waits for this choice.
    """,
)
