"""The team's skills, as SKILL.md folders, and who carries them."""

from typing import Annotated, Any

import typer

from vivactl.client import Record, call
from vivactl.declare import completer, members, shown, split
from vivactl.entries import Mark, MemberOption, print_entry
from vivactl.text import say, table

app = typer.Typer()
Name = Annotated[str, typer.Argument(metavar="SKILL", autocompletion=completer("skill.list", "name"))]
Carrier = Annotated[str, typer.Option(help="The member.", autocompletion=members)]


def _standing(skill: Record) -> object:
    if "carried_by" in skill:
        return skill["carried_by"]
    return "not carried" if skill["weight"] is None else f"{skill['weight']:.2f}" + ", forgotten" * skill["forgotten"]


def _print_list(skills: list[Record]) -> None:
    standing = "carried by" if skills and "carried_by" in skills[0] else "weight"
    rows = ((skill["id"], skill["name"], _standing(skill), skill["description"]) for skill in skills)
    table(rows, ("id", "name", standing, "description"), "No skills. Try `vivactl skill import FOLDER`.")


def _print_imported(skills: list[Record]) -> None:
    for skill in skills:
        say(f"{skill['id']}  {skill['name']}: {skill['result']}")
        if skill["masked"]:
            say(f"    A key was masked in {', '.join(skill['masked'])}.", "yellow")


def _print_carried(skill: Record) -> None:
    say(f"For {skill['member']}, the weight of {skill['name']} is {_standing(skill)}.")


@app.command("import")
@shown(_print_imported)
def import_(
    folder: Annotated[str, typer.Argument(help="A folder with a SKILL.md, or a folder of such folders.")],
    to: Annotated[str, typer.Option(metavar="A,B", help="Who carries it. Default: every member.")] = "",
    project: Annotated[str | None, typer.Option(help="Mount it only for this project's tasks.")] = None,
    provenance: Annotated[str | None, typer.Option(help="Default: the folder.")] = None,
    reason: Annotated[str | None, typer.Option(help="Why it supersedes the skill of the same name.")] = None,
    domain: Mark = None,
    counterpart: Mark = None,
    activity: Mark = None,
) -> Any:
    """Import skills. A changed one supersedes the skill of its name."""
    marks = {"project": project, "domain": domain, "counterpart": counterpart, "activity": activity}
    return call("skill.import", path=folder, members=split(to), provenance=provenance, reason=reason, **marks)


@app.command()
@shown(lambda skill: say(f"Wrote {skill['path']}"))
def export(skill: Name, folder: str) -> Any:
    """Write a skill and its files to FOLDER/NAME."""
    return call("skill.export", id=skill, path=folder)


@app.command("list")
@shown(_print_list)
def list_(member: MemberOption = None) -> Any:
    """List the skills; for a member, with their weights."""
    return call("skill.list", member=member)


@app.command()
@shown(print_entry)
def show(skill: Name) -> Any:
    """Show a skill, and the runs that it reached."""
    return call("knowledge.show", id=skill)


@app.command()
@shown(_print_carried)
def sync(skill: Name, to: Carrier) -> Any:
    """Add a skill to a member's set."""
    return call("skill.sync", id=skill, member=to)


@app.command()
@shown(_print_carried)
def forget(skill: Name, member: Carrier) -> Any:
    """Stop mounting a skill for a member. Nothing is deleted."""
    return call("skill.forget", id=skill, member=member)


@app.command()
@shown(_print_carried)
def restore(skill: Name, member: Carrier) -> Any:
    """Bring back a skill that a member has forgotten."""
    return call("skill.restore", id=skill, member=member)
