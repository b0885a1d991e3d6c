"""The team's skills, and who carries them."""

from typing import Annotated

from msgspec import UNSET, Struct, UnsetType

from vivad.model.knowledge import Remark
from vivad.model.options import Arguments, about
from vivad.protocol.command import MEMBERS, Command, cli
from vivad.protocol.knowledge import Marks, Whose

_Folder = Annotated[str, cli(positional=True, metavar="FOLDER")]


class Import(Marks):
    path: Annotated[_Folder, about("A folder with a SKILL.md, or a folder of such folders.")]
    members: Annotated[list[str], about("Who carries it. Default: every member."), cli(flag="--to", commas=True)] = []
    project: Annotated[str | None, about("Mount it only for this project's tasks.")] = None
    provenance: Annotated[Remark | None, about("Default: the folder.")] = None
    reason: Annotated[Remark | None, about("Why it supersedes the skill of the same name.")] = None


class OneSkill(Arguments):
    id: Annotated[str, cli(positional=True, metavar="SKILL", complete="skill.list:name")]


class Export(OneSkill):
    path: _Folder


class Giving(OneSkill):
    member: Annotated[str, cli(flag="--to", complete=MEMBERS)]


class Carrying(OneSkill):
    member: Annotated[str, cli(complete=MEMBERS)]


class SkillView(Struct, kw_only=True):
    id: str
    name: str
    description: str
    project_id: str | None
    domain: str | None
    counterpart: str | None
    activity: str | None
    weight: float | None  # None: the member does not carry it
    forgotten: bool
    carried_by: list[str] | UnsetType = UNSET  # in the whole team's list


class Imported(SkillView):
    result: str
    masked: list[str]


class Exported(SkillView):
    path: str


class Carried(SkillView):
    member: str


IMPORT = Command(
    "skill.import",
    Import,
    list[Imported],
    "Import skills: all or none. A changed one supersedes the skill of its name.",
    changes=True,
    tool=False,
)
EXPORT = Command("skill.export", Export, Exported, "Write a skill and its files to FOLDER/NAME.", tool=False)
LIST = Command("skill.list", Whose, list[SkillView], "List the skills; for a member, with weights.", needs="anyone")
SYNC = Command("skill.sync", Giving, Carried, "Add a skill to a member's set.", changes=True)
FORGET = Command("skill.forget", Carrying, Carried, "Stop mounting a member's skill. Nothing is deleted.", changes=True)
RESTORE = Command("skill.restore", Carrying, Carried, "Bring back a skill that a member has forgotten.", changes=True)
