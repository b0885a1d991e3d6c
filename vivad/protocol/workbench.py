"""What the workbench needs beyond the everyday commands. The board is all that its main screen shows."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from vivad.model.notice import Notice
from vivad.model.options import Arguments, about
from vivad.model.task_result import State
from vivad.protocol.command import Command

_Value = Annotated[str, Meta(max_length=8000, pattern="^[^\0]*$")]


class Opening(Arguments):
    path: str
    env: dict[Annotated[str, Meta(pattern=r"^[A-Za-z_]\w*$")], _Value] = {}


class Opened(Struct):
    path: str


class BoardRequest(Arguments):
    after: Annotated[str | None, about("Wait until the board's version is no longer this one.")] = None


class Choices(Arguments):
    choices: dict[Literal["path", "member"], _Value]


class Changes(Struct, frozen=True):
    """A worktree's commits against its base, and its uncommitted files."""

    insertions: int = 0
    deletions: int = 0
    uncommitted: int = 0


class Place(Struct, kw_only=True, omit_defaults=True):
    """A folder that can have terminals. A worktree follows its repository in the list."""

    kind: Literal["repository", "worktree", "folder"]
    path: str
    title: str
    workspace_id: str | None = None
    project_id: str | None = None
    project: str | None = None
    repository: str | None = None
    id: str | None = None  # of a worktree
    task_id: str | None = None
    variant: str | None = None
    closed: bool = False
    branch: str | None = None
    changes: Changes | None = None
    check: bool | None = None  # whether that of its last write run passed
    state: State | None = None  # of its task
    execution_id: str | None = None  # the one that runs there, or else ran last
    tabs: int = 0

    @property
    def is_owners(self) -> bool:
        """A worktree that Viva did not make."""
        return self.kind == "worktree" and self.id is None


class Agent(Struct, kw_only=True, omit_defaults=True):
    """An execution, or a dispatch that waits to become one."""

    id: str
    task_id: str
    member: str
    title: str
    standing: Literal["needs", "idle", "running", "queued", "success", "ended"]
    state: str
    note: str | None = None
    since: str
    cost_usd: float | None = None
    workspace_id: str | None = None
    path: str | None = None
    live: bool = False
    interactive: bool = False


class Colleague(Struct):
    name: str
    about: str
    writes: bool
    interactive: bool


class Board(Struct, kw_only=True):
    version: str = ""
    key: str = ""  # moves the keyboard between the terminals and the sidebar; in tmux's spelling
    keys: dict[str, str] = {}  # the owner's own for the sidebar, by the usual ones
    choices: dict[str, str] = {}
    workspaces: dict[str, str] = {}  # names, by id
    workspace: str = ""  # the current one, if there is one
    members: list[Colleague] = []
    places: list[Place] = []
    agents: list[Agent] = []
    notices: list[Notice] = []
    running: int = 0
    queued: int = 0
    needs: int = 0
    paused: bool = False


OPEN = Command("terminal.open", Opening, Opened, "Open a folder's terminals: those it had, or a shell.", tool=False)
BOARD = Command[BoardRequest, Board | None](
    "workbench.board",
    BoardRequest,
    Board | None,
    "The worktrees, the agents and what needs the owner. Null if a wait brought nothing new.",
    tool=False,
)
REMEMBER = Command(
    "workbench.remember", Choices, dict[str, str], "Keep what the workbench opens with.", changes=True, tool=False
)
