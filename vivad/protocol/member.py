"""The team."""

from typing import Annotated, Any

from msgspec import UNSET, Struct, UnsetType

from vivad.model.options import Arguments, Few, about
from vivad.model.team import Note
from vivad.protocol.command import Command, MemberName, cli

_Tools = Annotated[list[str], about("The workers it may run on; empty for its engine's."), cli(commas=True)]


class OneMember(Arguments):
    name: MemberName


class NewMember(Arguments):
    name: Annotated[str, cli(positional=True)]
    role: Annotated[str, about("See `vivactl catalog roles`.")]
    engine: Annotated[str, about("See `vivactl catalog engines`.")]
    tools: _Tools = []
    notes: Note = ""


class Amendment(OneMember):
    role: str | None = None
    engine: str | None = None
    tools: _Tools | None = None
    notes: Note | None = None


class Renaming(OneMember):
    new_name: Annotated[str, cli(positional=True, metavar="NEW")]


class Retiring(OneMember):
    undo: Annotated[bool, about("Bring it back.")] = False


class Roster(Arguments):
    all: Annotated[bool, about("Those who have retired too.")] = False


class History(OneMember):
    limit: Few = 50


class MemberView(Struct):
    id: str
    name: str
    role: str
    engine: str
    tools: list[str]
    notes: str
    created_at: str
    retired_at: str | UnsetType = UNSET


ADD = Command("member.add", NewMember, MemberView, "Add a member to the team.", changes=True)
SET = Command(
    "member.set", Amendment, MemberView, "Change a member. It keeps its identity, history and knowledge.", changes=True
)
RENAME = Command(
    "member.rename",
    Renaming,
    MemberView,
    "Give a member another name. All else stays.",
    changes=True,
    details="""
    Its history, knowledge, schedules and limits follow. Case makes no difference in a name.
    """,
)
RETIRE = Command(
    "member.retire",
    Retiring,
    MemberView,
    "Give a member no more work. Its history and knowledge stay.",
    changes=True,
    details="""
    This is refused while a run, a schedule or a repository needs it.
    """,
)
LIST = Command("member.list", Roster, list[MemberView], "List the members.", needs="anyone")
SHOW = Command("member.show", OneMember, MemberView, "Show a member.", needs="anyone")
HISTORY = Command(
    "member.history",
    History,
    list[dict[str, Any]],
    "Tell a member's episodes, and the changes to what it is, knows and carries, oldest first.",
)
