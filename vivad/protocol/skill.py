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
    details="""
    A skill is a folder with a SKILL.md in UTF-8, in the Agent Skills format: a YAML header with `name` and
    `description`, then instructions. Other files keep their bytes and executable bit, but unmistakable keys are masked.
    .git, .env, node_modules and the like are left out, and a link that leads out of the folder is refused. A BOM, CRLF
    and blank lines before the header are removed, and a one-line value that is not YAML is put in quotes. `knowledge
    add --kind skill` makes a skill from text.

    A run gets read-only copies of its member's skills, and of a few others that fit its task. A new member starts with
    the skills that all the others were given.
    """,
)
EXPORT = Command("skill.export", Export, Exported, "Write a skill and its files to FOLDER/NAME.", tool=False)
LIST = Command(
    "skill.list",
    Whose,
    list[SkillView],
    "List the skills; for a member, with weights.",
    needs="anyone",
    details="""
    A weight starts at 1, gains 1 for each run that uses the skill, up to 8, and halves every skill_half_life. Below
    0.125 the skill is forgotten: it is not mounted, search still finds it, and a use brings it back. A skill that
    supersedes another keeps its weights.
    """,
)
SYNC = Command("skill.sync", Giving, Carried, "Add a skill to a member's set.", changes=True)
FORGET = Command("skill.forget", Carrying, Carried, "Stop mounting a member's skill. Nothing is deleted.", changes=True)
RESTORE = Command("skill.restore", Carrying, Carried, "Bring back a skill that a member has forgotten.", changes=True)
