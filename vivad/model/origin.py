"""The existing work that a task takes up."""

from msgspec import Struct


class TakenPull(Struct, frozen=True):
    """An open pull request. All but its number and repository are a stranger's words."""

    repo: str
    number: int
    owner: str  # of the repository that has its branch
    branch: str
    into: str
    remote: str  # the one that it is fetched from
    ref: str  # its name there
    push_to: str | None  # a remote or an address; None if its fork is gone
    thread: str


class Origin(Struct, frozen=True, omit_defaults=True):
    """Where a task was asked for, in its first repository."""

    checkout: str | None = None  # if not the main one
    on: str | None = None  # the branch that was checked out there
    dir: str | None = None  # from the top
    branch: str | None = None  # the one that its commits go to
    adopted: bool = False  # the checkout's files follow too
    pull: TakenPull | None = None
    others: dict[str, str] = {}  # the checkouts of its other repositories, where those are not the main ones


class Link(Struct, frozen=True):
    """Ties a task's worktree to a branch that is not Viva's, with the last state that both had."""

    branch: str
    head: str
    files: str  # a tree, with the uncommitted files, or else `head`
    inherited: bool = True  # the branch had commits before the task
    problem: str | None = None  # why they differ now
