"""A command is declared once. The daemon's gate, the command line, MCP and the reference page all read that."""

from dataclasses import KW_ONLY, dataclass
from inspect import cleandoc
from types import UnionType
from typing import Annotated, Generic, Literal, TypeVar

from msgspec import Meta, Struct

from vivad.model.options import Action, Arguments, about

Args = TypeVar("Args", bound=Arguments)
Reply = TypeVar("Reply")
_Struct = TypeVar("_Struct", bound=Struct)
# "anyone" lets executions in as well as the owner; what they may then see is settled by the lookups of `Call`.
Needs = Literal["owner", "anyone", "execution"] | Action


@dataclass(frozen=True, eq=False, repr=False)
class Command(Generic[Args, Reply]):
    name: str
    arguments: type[Args]
    reply: type[Reply] | UnionType  # for a union, write `Command[Args, A | B](...)`
    description: str
    _: KW_ONLY
    needs: Needs = "owner"
    changes: bool = False  # so a repeat of the request gets the first reply
    owners_options: frozenset[str] = frozenset()  # arguments that an execution may not give
    tool: bool = True  # offered over MCP
    also: Action | None = None  # a second action that it needs
    details: str = ""  # paragraphs for `--help` and the reference; an agent's list of tools goes without them

    @property
    def help(self) -> str:
        return f"{self.description}\n\n{cleandoc(self.details)}".strip()


def cli(
    *,
    positional: bool = False,
    metavar: str | None = None,
    flag: str | None = None,
    complete: str | None = None,
    commas: bool = False,
    stdin: bool = False,
    hidden: bool = False,
) -> Meta:
    """How the command line takes an argument, where `--its-name VALUE` is not all there is to say.

    `complete` names lists and their keys, as in "executions:id task.list:id". With `commas` a list is written A,B.
    With `stdin`, `-` stands for standard input. What is `hidden` has no flag.
    """
    return Meta(extra=dict(locals()))


def reply_from(reply: type[_Struct], record: object, /, **others: object) -> _Struct:
    """The fields that the reply lists, taken from a record unless they are among `others`."""
    names = (name for name in reply.__struct_fields__ if name not in others and hasattr(record, name))
    return reply(**{name: getattr(record, name) for name in names}, **others)


MEMBERS, TASKS, RUNS = "member.list:name", "task.list:id", "executions:id task.list:id"
MemberName = Annotated[str, cli(positional=True, metavar="NAME", complete=MEMBERS)]
TaskId = Annotated[str, cli(positional=True, metavar="TASK", complete=TASKS)]
MoreTasks = Annotated[
    list[str],
    about("Further tasks. The answer is then a list."),
    cli(positional=True, metavar="[TASK]...", complete=TASKS),
]
RunId = Annotated[str, about("An execution, or a task."), cli(positional=True, metavar="ID", complete=RUNS)]
OfTask = Annotated[str | None, about("Only this task's."), cli(complete=TASKS)]
OfMember = Annotated[str | None, about("Only this member's."), cli(complete=MEMBERS)]
SpentGrant = Annotated[str | None, about("Inside a run: which grant to spend.")]


class OneTask(Arguments):
    id: TaskId


class SomeTasks(OneTask):
    more: MoreTasks = []


class OneRun(Arguments):
    id: RunId


class Scope(Arguments, kw_only=True):
    repo: Annotated[str | None, about("Only this repository's.", "Give any path in it or in its worktrees.")] = None
    project: Annotated[str | None, about("Only this project's.")] = None
    workspace: Annotated[str | None, about("Only this workspace's.")] = None
