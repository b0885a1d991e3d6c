"""Repositories, and the owner's settings for each."""

from typing import Annotated

from msgspec import Meta, Struct

from vivad.model import options
from vivad.model.options import Arguments, about
from vivad.protocol.command import Command, cli

RepositoryPath = Annotated[
    str, about("Default: the repository around this folder."), cli(positional=True, metavar="PATH")
]


class OneRepo(Arguments):
    path: RepositoryPath = "."


class RepoCheck(OneRepo):
    base: Annotated[str | None, about("The branch or commit to try.")] = None


class RepoSettings(OneRepo):
    setup: Annotated[options.Command | None, about("A shell command that readies each new worktree.")] = None
    check: Annotated[options.Command | None, about("The check of write runs that name none.")] = None
    branch_prefix: Annotated[
        str | None,
        about(
            "Put before the names of tasks' branches, such as feat/.",
            "For hooks or a server that allow only such names.",
        ),
    ] = None
    memory: Annotated[str | None, about("The most memory for a run that names none, such as 4G.")] = None
    on: Annotated[options.Where | None, about("Where in the pool its runs go: a machine, any, or here.")] = None
    fix: Annotated[options.Rounds | None, about("The --fix of write runs that give none.")] = None
    review: Annotated[str | None, about("The member who reviews write runs that name none.")] = None
    review_prompt: Annotated[options.Command | None, about("What to ask that reviewer.")] = None
    ports: Annotated[
        Annotated[int, Meta(ge=1, le=1000)] | None,
        about(
            "Ports for each run; also sets $PORT.",
            "Without it a run has 10, from $VIVA_PORT to $VIVA_PORT_LAST.",
        ),
    ] = None
    allow_read: Annotated[list[str], about("Let runs read this path too.")] = []
    sibling: Annotated[
        list[str],
        about(
            "Let runs read this folder beside the repository, as ../NAME.",
            "Its ignored files and its .git stay hidden.",
        ),
    ] = []
    allow_write: Annotated[list[str], about("Let runs write this path too.")] = []
    allow_socket: Annotated[list[str], about("Let runs reach this unix socket.")] = []
    allow_host: Annotated[list[str], about("Let runs reach this HOST[:PORT] too, live ones as well.")] = []
    network: Annotated[
        options.NetworkChoice | None, about("Listed hosts, any public host, or this machine's network.")
    ] = None
    pass_env: Annotated[list[str], about("Pass this variable, with its present value, to runs.")] = []
    setup_env: Annotated[
        list[str],
        about(
            "Pass this variable, with its present value, to setup alone.",
            "Setup runs code from the worktree and the caches, so it gets the value only in a new worktree at a "
            "commit of your own, with empty caches: not on top of another task, a fork's pull request or `clean "
            "--artifacts`, nor in the integration. So a private package that a member adds cannot be fetched until "
            "you merge it. Runs can read what setup writes: have .npmrc name the variable, as in ${NPM_TOKEN}.",
        ),
    ] = []
    test_path: Annotated[
        list[str],
        about(
            "A folder, file or glob of tests, beside the usual ones.",
            "Those are files named as runners expect, such as test_*.py and *.spec.ts, all under folders such as "
            "tests/ and spec/, and Rust's #[test].",
        ),
    ] = []
    unset: Annotated[list[str], about("Clear this setting first.")] = []
    env: dict[str, str] = {}


class RepoMove(Arguments):
    old: Annotated[str, about("Its former path, or its id."), cli(positional=True)]
    new: RepositoryPath = "."


class RepoFilter(Arguments):
    project: Annotated[str | None, about("Only this project's.")] = None
    workspace: Annotated[str | None, about("Only this workspace's.")] = None


class RepoView(Struct):
    id: str
    path: str
    projects: list[str]
    setup: str | None
    check: str | None
    branch_prefix: str | None
    fix: int | None
    review: str | None
    review_prompt: str | None
    ports: int | None
    memory: str | None
    on: str | None
    allow_read: list[str]
    sibling: list[str]
    allow_write: list[str]
    allow_socket: list[str]
    network: options.NetworkChoice | None
    allow_host: list[str]
    setup_hosts: list[str]
    pass_env: list[str]
    setup_env: list[str]
    test_path: list[str]
    missing: bool


class Step(Struct):
    name: str
    passed: bool | None  # None: there is nothing to run
    detail: str
    output_path: str | None = None
    refused_hosts: list[str] = []


class CheckedRepo(Struct):
    path: str
    passed: bool
    steps: list[Step]


ADD = Command(
    "repo.add", OneRepo, RepoView, "Register a repository, as its first task would.", changes=True, tool=False
)
LIST = Command("repo.list", RepoFilter, list[RepoView], "List the registered repositories, with their settings.")
SHOW = Command("repo.show", OneRepo, RepoView, "Show a repository's settings.")
SET = Command(
    "repo.set",
    RepoSettings,
    RepoView,
    "Change a repository's settings. Paths and variables are added.",
    changes=True,
    tool=False,
    details="""
    A variable's value is kept in a private file. If setup fails or passes setup_timeout, the dispatch fails, and the
    next one tries again.
    """,
)
CHECK = Command(
    "repo.check",
    RepoCheck,
    CheckedRepo,
    "Try a worktree, its setup, a commit and the check, confined as a run is and without a model.",
    tool=False,
    details="The worktree is thrown away. It exits with 1 if a step fails.",
)
MOVE = Command(
    "repo.move",
    RepoMove,
    RepoView,
    "Say that you have moved a repository. Its settings, tasks, worktrees and schedules follow.",
    changes=True,
    tool=False,
    details="""
    Paths given to --sibling and --allow-read do not, and your own worktrees need `git worktree repair`.
    """,
)
REMOVE = Command(
    "repo.remove",
    OneRepo,
    RepoView,
    "Forget a repository. Its files, tasks and worktrees stay.",
    changes=True,
    tool=False,
)
